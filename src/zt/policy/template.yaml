# zt's policy. The values shown are the defaults; commented lines are examples.
# After a change, run `zt config check` and restart zt. A run keeps the policy it was sealed with.

policy:
  intent_monitoring:
    enabled: true
    mode: enforce               # shadow records every verdict and enforces none: start there
    thresholds:
      allow_max: 24             # a higher score is flagged
      flagged_max: 54           # a higher score is held
      hold_max: 79              # a higher score halts the run
    # notify_channel: slack     # `slack` reads SLACK_WEBHOOK_URL; or name one under `channels`
    auto_approve_timeout_s: 0   # 0 waits for a person however long it takes
    # refuse_after_s: 300       # or: refuse a hold that nobody has decided, and let the run go on
    on_halt: halt               # refuse drops the reply instead, and the run goes on
    # review:                   # what is left out comes from the variable named
    #   threshold: 0.5          # PG_REVIEW_THRESHOLD: this risk of injection needs a review
    #   block_threshold: 0.9    # LF_PROMPTGUARD_BLOCK_THRESHOLD: this risk halts
    #   mode: hold              # HUMAN_REVIEW_MODE: or pass, or deny
    idle_timeout_s: 86400       # an idle run ends after this long
    evidence_days: 30           # how long a closed run's held and halted replies are kept
    anchor: prepend             # append keeps a prompt cache that runs share
    trust_user_messages: true   # scanned if users are strangers; false if their turns are mere data
    trusted_tools: []           # tools whose results no outsider can write, such as "vendor_*"
    live_text: false            # true streams plain text before it is assessed
    blocked_actions: []         # added to every intent
    held_actions: []            # added to every intent: these need a person, even if allowed
    escalation_triggers: []     # added to every intent
    # actions:                  # your own action types, for intents to name
    #   move_money: [send_payment, "wire_*"]

# agents:                       # overrides, by an intent's agent_id
#   my-agent:
#     intent_monitoring:
#       provider: local
#       thresholds:
#         allow_max: 15

# providers:                    # without these, variables such as OPENAI_API_KEY choose
#   local:
#     api: openai               # or azure, anthropic or gemini
#     base_url: http://127.0.0.1:8000/v1
#     api_key_env: LOCAL_API_KEY

# channels:
#   on-call:
#     type: slack               # or webhook
#     url_env: ON_CALL_WEBHOOK_URL
#     secret_env: SLACK_SIGNING_SECRET    # with approvers, turns the buttons on
#     approvers: [U012AB3CD]
#     details: false            # true adds the call's arguments, masked

# server:
#   public_url: https://zt.corp.example   # where people reach the console
#   checkpoints:
#     folder: /mnt/write-once/zt
