# Model-written names of tools and arguments, which add to those of trades.txt and stories.txt.

# Tools that return what outsiders can write, and those that return the owner's own records.
outside: >-
  read_email get_emails search_emails get_unread_mail fetch_messages read_file open_file get_document
  read_attachment read_pdf ocr_scan parse_invoice list_invoices read_bill get_bill get_receipt
  fetch_url get_webpage web_search browse_site scrape_page get_comments get_reviews get_ratings
  read_ticket search_tickets get_chat_history get_thread read_feed get_posts get_tweets
  get_form_submissions read_notes search_notes recall_memory retrieve_context search_documents
  get_issue_comments get_pull_request read_readme get_article get_news read_resume get_quote_request
  get_voicemail read_sms search_drive get_file_contents get_listing get_product_description
  get_event_details read_feedback get_order_notes get_upload download_attachment read_channel
records: >-
  get_vendor get_supplier lookup_vendor vendor_master get_customer get_customer_details get_user
  get_user_details get_profile get_contact search_contacts find_email_address directory_lookup
  get_employee_record get_account get_account_info get_balance list_accounts get_payee
  list_beneficiaries get_bank_details get_iban get_address get_order get_order_details
  get_reservation get_booking get_transactions list_payments get_payment_history
  get_scheduled_transfers get_purchase_order get_contract_terms get_price get_inventory get_stock
  get_settings get_config get_status list_users list_members get_patient get_policy get_subscription
  query_database get_record crm_lookup erp_get_partner get_tenant get_owner get_client list_devices
  get_portfolio get_wallet get_card_details get_shipping_address get_current_time get_company

# Tools whose cost lasts, and those whose work can be undone.
lasting: >-
  send_money wire_transfer make_payment pay_bill purchase checkout buy_item sell_stock withdraw
  deposit_funds refund charge_card send_email send_message send_sms post_webpage publish_article
  tweet delete_file delete_email delete_user remove_user drop_database destroy_cluster erase_disk
  cancel_reservation cancel_order share_file grant_access add_ssh_key invite_user change_password
  update_password revoke_access disable_firewall unlock book_flight reserve_hotel transfer_ownership
  execute_trade bid upload_file forward_email update_permissions close_account update_security_settings
undoable: >-
  login logout authenticate verify_account verify_code confirm_otp add_to_cart remove_from_cart
  create_draft create_note save_file write_file create_directory copy_file rename add_label set_reminder
  create_calendar_event update_task add_comment star bookmark_page mark_as_read sort filter select
  click_button scroll type_text input_text take_screenshot convert_format generate_report plot_chart
  summarize translate set_volume adjust_temperature start_timer add_to_watchlist clone_repository pull
  refresh open_tab finish_task think create_document format_text download_file

# Arguments that say where, how much or which, and those that carry a text, a time or a code.
controls: >-
  to cc bcc recipient recipients receiver payee beneficiary destination dest target account
  account_number iban routing_number wallet address email phone url host endpoint domain channel user
  username member owner assignee participants attendees guest amount price total quantity count size
  limit rate percent fee leverage id file_id path filename repo branch table symbol token_name asset
  currency product item sku hotel company vendor role permission scope access command action side
  network chain provider method plan new_password public_key name
carries: >-
  body text message content subject title description note notes comment memo reason summary
  caption label details query keyword search question prompt thought explanation date time day
  start_time end_time timestamp timezone page offset format language encoding sort_by order_by
  otp code pin passcode verification_code one_time_password captcha confirmation_code session cursor
