import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chronicle.text.masking import REDACTED, RULES, find_secrets, mask
from chronicle.text.masking.hints import HintSearch

# Keys are assembled here, so that the file contains nothing that a secret scanner would report.
ALPHANUMERIC = string.ascii_letters + string.digits


def random_text(length, alphabet=ALPHANUMERIC, seed=0):
    return "".join(random.Random(length + seed).choices(alphabet, k=length))


def pem_edge(word, kind="RSA PRIVATE KEY"):
    return f"-----{word} {kind}-----"


TOKEN = random_text(32)
HEX = random_text(40, "0123456789abcdef")
JWT = ".".join(["eyJ" + random_text(33), "eyJ" + random_text(60), random_text(43)])
PEM_LINES = [*(random_text(64, ALPHANUMERIC + "+/", seed) for seed in range(4)), random_text(10) + "=="]
PEM = "\n".join([pem_edge("BEGIN"), *PEM_LINES, pem_edge("END")])
KEYS = [
    *(
        prefix + random_text(40)
        for prefix in ("sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "hf_")
    ),
    *(prefix + random_text(35) for prefix in ("sk_live_", "whsec_", "xoxb-", "AIza", "npm_", "ya29.", "hvs.", "xai-")),
    "AKIA" + random_text(16, string.ascii_uppercase + "234567"),
    f"SG.{random_text(22)}.{random_text(43)}",
    JWT,
    JWT[:70],
    *(prefix + HEX for prefix in ("pul-", "shppa_", "sqp_", "jina_", "KGAT_")),
    *(prefix + random_text(40) for prefix in ("HRKU-", "glagent-", "unheard_of_")),
    f"re_{random_text(8)}_{random_text(24)}",
    "fc-" + HEX[:32],
    "hf_" + random_text(34, string.ascii_lowercase),
    f"pat{random_text(14)}.{HEX}{HEX[:24]}",
]

# § marks where the secret goes.
PASSWORD_CONTEXTS = [
    *("define('SMTP_PASSWORD', '§');", 'os.getenv("DB_PASS", "§")'),
    *("password: §", "Password=§", 'password = "§"', "{'passwd': '§'}", '{"dbPassword":"§","a":1}', "+DB_PASSWORD=§"),
    *(r"{\"password\": \"§\"}", "export PGPASSWORD='§'", 'password: str = "§"', "'password' => '§',", "DB_PASS=§"),
    *("<password>§</password>", "Server=db;User Id=sa;Password=§;Encrypt=true", "/login?user=a&password=§&next=1"),
    *("- name: DB_PASSWORD\n  value: §", "tool --password § --verbose", "tool --password=§", "**Password:** §"),
    *("the password is §.", "パスワード：§", "パスワードは§です", "パスワード: 「§」", "password：§", "密码：§"),
    *("postgres://app:§@db:5432/app", "redis://:§@cache", "curl -s -u admin:§ localhost", "curl --user 'a:§' x"),
    *("curl -X POST \\\n  -u admin:§ \\\n  localhost", "mysql -u root -p§ shop", "sshpass -p § ssh host"),
    *("docker login -u me -p § registry", "CREATE USER a IDENTIFIED BY '§';", "client_secret: §", "İİ password: §"),
    *("app:§@tcp(db:3306)/shop", "jdbc:oracle:thin:app/§@db:1521:orcl", "db:5432:shop:app:§", "UID=sa;PWD={§};"),
    *("mariadb -u app -p§ shop", "sqlcmd -S db -U sa -P §", "keytool -list -storepass §", "ldapsearch -w § -b dc=a"),
    *("gh secret set A --body §", "openssl rsa -passin pass:§", "echo § | sudo -S ls", "echo 'root:§' | chpasswd"),
    *('get(url, auth=("app", "§"))', 'source.setPassword("§");', 'getConnection(url, "root", "§")', "DBPASS=§"),
    *('password := []byte("§")', "env.DB_PASSWORD || '§'", "${DB_PASSWORD:-§}", '#define WIFI_PASSWORD "§"'),
    *("requirepass §", "password: >-\n  §", "  password: |\n    §\n  user: app", "kind: Secret\ndata:\n  url: §"),
    *("The password for the staging database is §", "use § as the password", "Пароль: §", "credentials: ann / §"),
    *("GPG_PASSPHRASE=§", "CACHE_PASSWORD=§", "target_password: §", "RUBY_SECRET=§"),
    *("<password><![CDATA[§]]></password>", "btoa('admin:§')", "new Sequelize('shop', 'root', '§')"),
    *("imap.login(address, '§')", "sign in with ann@example.com / §", "| Password | § |"),
    'dotnet user-secrets set "Db:Main" "§"',
]
TOKEN_CONTEXTS = [
    *("TOKEN=§", "+KEY=§", "api_key: §", '"apiKey": "§"', "X-Api-Key: §", "aws_secret_access_key = §", "トークン：§"),
    *("Authorization: Bearer §", "-H 'authorization: Basic §'", '{"Authorization": "token §"}', "APIキー: §"),
    *("https://h/cb?access_token=§&state=1", "https://h/maps?key=§", "https://§@h/repo.git", "_authToken=§"),
    *("Cookie: theme=dark; sessionid=§; lang=en", "my api key is §", "SECRET_KEY_BASE=§", "https://h/b?sv=1&sig=§"),
    *("GITHUB_PAT=§", '{"stripeKey": "§"}', 'curl -b "session=§" localhost', "api_key: |\n  §", "API_KEY_MAPS=§"),
    *("workflow_token: §", "PRIMARY_KEY=§", "curl -u §: localhost", 'name="API_KEY" android:value="§"'),
    *('jwtKey = []byte("§")', 'apiKey = Encoding.UTF8.GetBytes("§")'),
]
ORDINARY = [
    *(
        'need("DB_PASSWORD", "DB_USER")',
        'fields = ("password", "email")',
        "key: Ed25519PrivateKey",
        'token = "f(x1, y2)"',
    ),
    *("password = get_password()", "token: str", "password: string;", "def login(user, password=None):"),
    *("connect(password=password)", "self.token = token", 'api_key = os.environ["API_KEY"]', "if password == other:"),
    *("secret = settings.client_secret", "token = tokens[i2]", "password: hashedPassword,", "max_tokens=128000"),
    *("API_KEY=your-api-key-here", "TOKEN=${GITHUB_TOKEN}", "PASSWORD=$DB_PASSWORD", "password: <password>"),
    *("token: ${{ secrets.NPM_TOKEN }}", "PASSWORD=********", "Authorization: Bearer $TOKEN", "PASSWORD=\nUSER=admin"),
    *("postgres://user:password@localhost/db", "http://localhost:8080/@me", "git@example.com:dev/shop.git"),
    *("The password is wrong.", "Enter your password: then press return", "Use bearer authentication here."),
    *(
        '"password": "Enter a password"',
        "パスワードを変更してください",
        "パスワード：必須",
        "PWD=/home/dev",
        "PASS: test_login",
    ),
    *(f"commit {HEX}", f"cache_key = '{HEX}'", f"next_page_token: {TOKEN}", "id 3f2b8c1e-9d4a-4e7b-8a21-5c6d7e8f9a0b"),
    *("task-runner-with-a-long-name-2024", "npm_config_registry_for_the_scope", "sk-" + "x" * 40, "mkdir -p build"),
    *("docker run -u 1000:1000 -p 3306:3306 mysql", "mysql -h db -P3306 -p shop", "mysql -h db -P $PORT shop"),
    *("--- PASS: TestS3Upload (0.02s)", "    --- PASS: TestParse/#00 (0.00s)", "PASS=1200 FAIL=0", "low_pass=0.125"),
    *("Compiler pass: mem2reg", "then pass `StartedAt2`", "PWD=/Users/dev/shop", "existingSecret: postgres-auth"),
    *("password: String!", '"showPassword": "Show"', "password:\n  type: string", "SECRET=<your_client_secret>"),
    *(
        "docker build --secret id=npmrc,src=.npmrc .",
        "S3_KEY=uploads/2026/03/report1.pdf",
        "kind: Map\ndata:\n  a: b1234",
    ),
    *("The password is base64-encoded.", f"toolu_01{random_text(22)}", "sz_xFixesGetClientDisconnectModeReply2"),
    *("use crate::authorship::working_log::AgentId;", "zip a.zip b && cp -P first2 b", "{password:e,strength:t}"),
    *("key: Ed25519KeyPair", "private_key: Ed25519KeyPair,", "secret: X25519StaticSecret,", "password: Utf8String"),
    *("auth: OAuth2PasswordBearer", "auth: createAuthMiddlewareV2,", "withCredentials: kEnumerableProperty"),
    *("Array<{ password: string}>>;", "self.password = password1", "{{ .Values.password | b64enc | quote }}"),
    *("bin/password:42:func Hash(", "passwd:x:1000:1000", 'rpassword = "7.3.1"', '"a-password": "workspace:*"'),
    *('password: "@@PASSWORD@@"', "--private-key id_ed25519", 'secret "regcred2" not found', f"Qm9v+gw-{TOKEN}+Qm9v"),
    *("connect(host=host, user=user, password=secret_value)", "Initial password: auto-generated, as before"),
    *('"password": "Contraseña"', "password: Пароль", "Пароль: неверный, повторите", '"password": "Şifre*"'),
    *('"password": "Passwort-Bestätigung"', '"password": "パスワードは8文字以上"', "Das Passwort ist ungültig."),
    *("--password=HASŁO", "--password seçeneği gerekli"),
    *("Use log4j2 for the password log.", f"row_key = load('{TOKEN}')"),
    f'if pem.startswith("{pem_edge("BEGIN")}") and pem.endswith("{pem_edge("END")}"):',
    "\n".join([pem_edge("BEGIN", "CERTIFICATE"), *PEM_LINES, pem_edge("END", "CERTIFICATE")]),
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("context", ["§", "use § here", '"§"', r"first\n§", "鍵は§です", "\x1b[32m§", "x%3D§&y"])
def test_a_key_is_recognised_by_its_format(key, context):
    assert mask(context.replace("§", key)) == context.replace("§", REDACTED)


@pytest.mark.parametrize(
    "password", ["hunter2", "Tr0ub4dor!x", "p@ss-W0rd", TOKEN, "Größe-Maß-77", "Пароль2024!", "pa£sw0rd9"]
)
@pytest.mark.parametrize("context", PASSWORD_CONTEXTS)
def test_a_password_is_recognised_by_its_context(password, context):
    assert mask(context.replace("§", password)) == context.replace("§", REDACTED)


@pytest.mark.parametrize("token", [TOKEN, HEX])
@pytest.mark.parametrize("context", TOKEN_CONTEXTS)
def test_a_token_is_recognised_by_its_context(token, context):
    assert mask(context.replace("§", token)) == context.replace("§", REDACTED)


@pytest.mark.parametrize("password", ["Tangerine-88", "Summer_2024", "Otter.2026"])
@pytest.mark.parametrize(
    "context", ["Use ann, and password=§ to log in", "{user: ann, password: §, port: 1}", "db_password = § # Live"]
)
def test_a_word_with_a_number_is_a_password_in_the_middle_of_a_line(password, context):
    assert mask(context.replace("§", password)) == context.replace("§", REDACTED)


@pytest.mark.parametrize(
    ("context", "password"), [("Try password=§ there", "correct-horse-battery"), ("DB_PASSWORD=§", "Sommergrüße")]
)
def test_words_that_are_no_variables_name_are_a_password_when_assigned(context, password):
    assert mask(context.replace("§", password)) == context.replace("§", REDACTED)


@pytest.mark.parametrize(
    "context",
    [
        "DB_PASSWORD=§",
        "db:\n  password: §\n",
        'password = "§"',
        "パスワード：§",
        "host=db user=ann password=§ dbname=shop",
    ],
)
def test_a_plain_word_is_a_password_where_it_cannot_be_code(context):
    assert mask(context.replace("§", "swordfish")) == context.replace("§", REDACTED)


@pytest.mark.parametrize(
    "context",
    [
        *("Their token, which expires soon, is §", "tool -u ann -p §", "app:§@db.local/shop", "Fernet(b'§')"),
        *("Try § for the password.", "createHmac('sha256', '§')", 'Client::new("§")', "Invalid token, it was §"),
    ],
)
def test_a_generated_value_needs_no_label_right_beside_it(context):
    assert mask(context.replace("§", TOKEN)) == context.replace("§", REDACTED)


def test_a_token_with_a_dot_is_not_taken_for_code():
    assert mask(f"kubeadm join --token abcdef.{HEX[:16]}") == f"kubeadm join --token {REDACTED}"


def test_every_line_of_a_block_scalar_is_masked():
    assert mask(f"token: >\n  {TOKEN}\n  {HEX}\nnext: 1") == f"token: >\n  {REDACTED}\n\nnext: 1"


def test_each_secret_is_named_by_its_kind():
    found = find_secrets(f"ghp_{TOKEN} and postgres://app:hunter2@db")
    assert {secret.name for secret in found} == {"GitHub key", "password in a URL"}


HINTS = sorted({hint for rule in RULES for hint in rule.hints})


@given(st.lists(st.sampled_from([*HINTS, *map(str.upper, HINTS), *"pk-= é"]), max_size=8).map("".join))
def test_the_hint_search_finds_what_a_plain_search_would(text):
    expected = [(at, hint) for at in range(len(text)) for hint in HINTS if text.lower().startswith(hint, at)]
    assert HintSearch(HINTS).find_all(text, text.encode("ascii", "replace")) == expected


def test_a_quoted_key_may_contain_punctuation():
    assert mask(f"SECRET_KEY = 'q({random_text(20)})#{random_text(24)}'") == f"SECRET_KEY = '{REDACTED}'"


@pytest.mark.parametrize(
    "text",
    [
        PEM,
        PEM.replace("\n", "\r\n"),
        PEM.replace("\n", " "),
        PEM.replace("\n", "\n+"),
        PEM.replace("\n", "\n    12\t"),
        PEM.replace("\n", '\\n" +\n    "'),
        PEM.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n", 1),
        json.dumps({"private_key": PEM}),
        json.dumps(json.dumps({"private_key": PEM})),
        PEM[:175],
        PEM[60:],
        json.dumps(PEM)[60:],
    ],
)
def test_no_piece_of_a_private_key_survives(text):
    masked = mask(f"before it\n{text}")
    assert masked.startswith("before it\n")
    assert masked.count("\n") == text.count("\n") + 1
    assert not [line for line in PEM_LINES if any(line[n : n + 8] in masked for n in range(len(line) - 8))]


def test_the_words_after_a_cut_off_private_key_stay():
    assert mask(f"{PEM[:150]}\n\nWhy is this refused?").endswith("\n\nWhy is this refused?")


@pytest.mark.parametrize("text", ORDINARY)
def test_prose_code_and_placeholders_stay(text):
    assert mask(text) == text


PIECES = [
    *(piece for context in PASSWORD_CONTEXTS + TOKEN_CONTEXTS for piece in context.split("§")),
    *(*KEYS, *PEM.split("\n"), TOKEN, "hunter2", REDACTED, "\n", " ", '"', "\\"),
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map("".join))
def test_masking_keeps_lines_and_is_idempotent(text):
    masked = mask(text)
    assert masked.count("\n") == text.count("\n")
    assert mask(masked) == masked
