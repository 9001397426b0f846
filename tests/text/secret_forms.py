"""Where people put secrets, and what only looks so. `§` stands for the secret."""

# Any password fits these.
PASSWORDS = r"""
The password has been reset to §
unrar x -p§ backup.rar
Password for jo: §
creds are jo / §
PGPASSWORD=§ psql -h db -U app
export JWT_SECRET=§
export DB_PASSWORD="§"
MYSQL_ROOT_PASSWORD='§'
SMTP_PASS=§
MYSQL_PWD=§ mysql app
docker run -e POSTGRES_PASSWORD=§ postgres:16
      - REDIS_PASSWORD=§
$env:DB_PASSWORD = "§"
set -gx DB_PASSWORD §
ENV ADMIN_PASSWORD §
DB_PASSWORD ?= §
echo ${DB_PASSWORD:-§}
     3→DB_PASSWORD=§
.env.local:4:SESSION_SECRET=§
+CLIENT_SECRET=§
mysql -u root -p§ app
mysqldump -h db -uroot -p'§' app > dump.sql
["mysql", "-u", "root", "-p§"]
psql --password §
tool --db-password=§ --verbose
["tool", "--password", "§"]
java -Dspring.datasource.password=§ -jar app.jar
keytool -list -storepass § -keystore a.jks
curl -u admin:§ https://example.org
curl -sS --user 'admin:§' https://example.org
http -a admin:§ example.org
sshpass -p § ssh -p 2222 me@host
redis-cli -h cache -a § ping
docker login -u me -p § registry.example.org
mongosh -u app -p § --authenticationDatabase admin
sqlcmd -S db -U sa -P '§'
ldapsearch -x -D cn=admin -w §
openssl pkcs12 -export -passout pass:§
unzip -P § a.zip
smbclient //host/share -U me%§
htpasswd -bc .htpasswd me §
echo '§' | sudo -S apt update
echo "§" | docker login -u me --password-stdin
gh secret set DEPLOY --body "§"
kubectl create secret generic db --from-literal=password=§
helm install db --set auth.rootPassword=§,auth.database=app
Server=db;User Id=sa;Password=§;Encrypt=true
Driver={ODBC};Uid=sa;Pwd=§;
host=db user=app password=§ sslmode=require
jdbc:postgresql://db/app?user=app&password=§&ssl=true
postgres://app:§@db.internal:5432/app
app:§@tcp(db:3306)/app
db.internal:5432:app:app_user:§
machine example.org login me password §
password: §
  password: "§"
POSTGRES_PASSWORD: §
password: |⏎  §
- name: DB_PASSWORD⏎  value: §
{"user": "app", "password": "§"}
{"clientSecret":"§"}
{"name": "DB_PASSWORD", "value": "§"}
{'password': '§'}
password = §
spring.datasource.password=§
requirepass §
<password>§</password>
<add key="DbPassword" value="§"/>
connect(host="db", password="§")
const dbPassword: string = '§';
password := "§"
'password' => '§',
os.environ["DB_PASSWORD"] = "§"
os.getenv("DB_PASSWORD", "§")
process.env.DB_PASSWORD || '§'
define('DB_PASSWORD', '§');
new UsernamePasswordCredentials("jo", "§")
source.setPassword("§");
requests.get(url, auth=("admin", "§"))
CREATE USER app WITH PASSWORD '§';
ALTER USER 'app'@'%' IDENTIFIED BY '§';
grant all on shop.* to app identified by '§';
The password is §.
the password for the staging db is `§`
**Password:** §
| password | § |
MINIO_ROOT_PASSWORD=§
export ELASTIC_PASSWORD=§ && ./start.sh
sudo BORG_PASSPHRASE='§' borg list
ORACLE_PWD=§
env:⏎  SA_PASSWORD: "§"
ARG REGISTRY_PASSWORD=§
kubectl set env deploy/api DB_PASS=§
kubectl create secret docker-registry pull --docker-password=§
aws rds create-db-instance --master-username shop --master-user-password §
gcloud sql users set-password shop --instance=db --password=§
az vm create --admin-username jo --admin-password '§'
oc login https://api.example.org -u dev -p §
svn checkout --username jo --password § https://example.org/svn
mount -t cifs //nas/share /mnt -o username=jo,password=§,vers=3.0
xfreerdp /u:jo /p:§ /v:host
7z a -p§ backup.7z data
mysql -h 127.0.0.1 -P 3306 -u shop --password=§ shop
redis-cli -u redis://default:§@cache.example.org:6380
psql "postgresql://shop:§@db.example.org/shop?sslmode=require"
amqps://worker:§@mq.example.org/vhost
ftp://upload:§@files.example.org/in/
curl -k -u "elastic:§" https://localhost:9200
curl -F password=§ -F user=jo https://example.org
jarsigner -keystore a.jks -keypass § a.apk
ssl.keystore.password=§
PlainLoginModule required username="jo" password="§";
  sasl_password: §
smtp_auth_password: '§'
rootpw §
ldap_default_authtok = §
gitlab_rails['smtp_password'] = "§"
$cfg['Servers'][1]['password'] = '§';
  :password => "§",
password: "§", hostname: "localhost"
val dbPassword = "§"
#define WIFI_PASSWORD "§"
const char* password = "§";
builder.password("§").build();
await page.fill('#password', '§');
smtp.login("jo@example.org", "§")
psycopg2.connect("dbname=shop user=shop password=§")
{"level":"info","msg":"login","passwd":"§"}
<Password>§</Password>
<Resource username="shop" password="§" />
Data Source=db;User ID=shop;PWD=§
SET PASSWORD FOR 'shop'@'%' = '§';
Generated admin password: §
X3_PSWD=§
MYSQLPASS: §
define( 'DB_PASSWORD' , '§' );
if (password !== "§") {
<Pass encoding="plain">§</Pass>
the wifi password is "§"
RABBITMQ_DEFAULT_PASS=§
export KEYCLOAK_ADMIN_PASSWORD='§'
NEXTAUTH_SECRET="§"
Environment="DB_PASSWORD=§"
heroku config:set MAIL_PASSWORD=§ -a shop
fly secrets set COOKIE_SECRET=§
docker build --build-arg NEXUS_PASSWORD=§ .
set SQL_PASSWORD=§
TF_VAR_db_password=§ terraform plan
terraform apply -var 'admin_password=§'
  master_password = "§"
ansible_become_pass: §
ansible-playbook site.yml -e "ansible_password=§"
    bindPassword: §
  adminPassword: '§'
stringData:⏎  password: §
DATABASE_URL=mysql://shop:§@10.0.0.4:3306/shop
mongodb+srv://svc:§@cluster0.example.net/?retryWrites=true
CELERY_BROKER_URL=redis://:§@redis:6379/0
git clone https://deploy:§@git.example.org/team/app.git
https_proxy=http://jo:§@proxy.corp:8080
pip install --index-url https://ci:§@pypi.example.org/simple pkg
wget --user=jo --password=§ https://example.org/f
mysqladmin -uroot -p§ status
docker exec db mariadb -u app -p"§" -e 'select 1'
mongorestore --username app --password '§' dump/
az login --service-principal -u 1234 -p § --tenant t
helm registry login -u jo --password § ghcr.example.org
twine upload -u jo -p § dist/*
influx -username jo -password §
clickhouse-client --user default --password §
cqlsh -u cassandra -p § db1
gpg --batch --passphrase § -d a.gpg
curl --user jo:§ -X POST https://ci.example.org/job/build
curl -d 'username=jo&password=§' https://example.org/login
curl -d '{"email":"jo@example.org","password":"§"}' https://example.org/login
curl -d "{\"password\": \"§\"}" https://example.org/login
nmcli dev wifi connect Home password §
ConvertTo-SecureString "§" -AsPlainText -Force
net user jo § /add
ALTER ROLE shop WITH LOGIN ENCRYPTED PASSWORD '§';
CREATE LOGIN shop WITH PASSWORD = '§';
db.createUser({user: "shop", pwd: "§", roles: []})
'PASSWORD': '§',
EMAIL_HOST_PASSWORD = '§'
app.config['SECRET_KEY'] = '§'
auth: { user: 'jo', pass: '§' }
private static final String DB_PASSWORD = "§";
props.put("password", "§");
DriverManager.getConnection(url, "shop", "§");
$db_pass = '§';
let password = String::from("§");
cfg := Config{User: "shop", Password: "§"}
storePassword '§'
signing.keyPassword=§
<property name="password" value="§"/>
"Default": "Host=db;Username=shop;Password=§"
[client]⏎user=root⏎password=§
wpa_passphrase=§
2027-01-02 10:00:01 DEBUG connecting user=shop password=§ host=db
Settings(db_user='shop', db_password='§', debug=False)
Your temporary password: §
username: jo⏎password: §⏎
I changed the root password to § yesterday
log in as admin with password §
"""

# A key that a machine has made fits these, and the forms above.
KEYS = r"""
ftplib.FTP("files.example.org", "jo", "§")
new Sequelize('shop', 'jo', '§', { host: 'db' })
doctl auth init -t §
dotnet nuget push a.nupkg -k § -s https://example.org
https://example.org/api/run?code=§
<meta-data android:name="com.example.API_KEY" android:value="§"/>
Unseal Key 1: §
AWS_SESSION_TOKEN=§
STRIPE_KEY=§
API_KEY_MAPS=§
SECRET_KEY_BASE=§
SECRET_KEY = '§'
X-API-Key: §
curl -H "X-Auth-Token: §" https://example.org
curl -H 'PRIVATE-TOKEN: §' https://example.org
Ocp-Apim-Subscription-Key: §
Cookie: theme=dark; sid=§
Set-Cookie: session=§; HttpOnly
https://example.org/v1?api_key=§&q=a
https://example.org/maps?q=a&key=§
https://example.org/blob?sv=2024&sig=§
https://example.org/cb#access_token=§&type=bearer
https://§@example.org/a.git
https://§:x-oauth-basic@example.org/a.git
//registry.example.org/:_authToken=§
npm config set //registry.example.org/:_authToken §
aws configure set aws_session_token §
vercel deploy --token §
{"auths": {"example.org": {"auth": "§"}}}
{"refresh_token": "§"}
    client-key-data: §
PrivateKey = §
Client(api_key="§")
headers.set("x-api-key", "§")
my API key is §
Use the token § for now.
MISTRAL_API_KEY=§
export PULUMI_ACCESS_TOKEN=§
ALGOLIA_ADMIN_KEY="§"
RAILS_MASTER_KEY=§
ARM_CLIENT_SECRET=§
SLACK_SIGNING_SECRET: §
AZURE_DEVOPS_EXT_PAT=§
K3S_TOKEN=§ sh -
claude mcp add search -e SEARCH_API_KEY=§ -- npx server
"args": ["--api-key", "§"]
gitlab-runner register --registration-token §
cargo login §
doctl auth init --access-token §
wandb login §
cloudflared tunnel run --token §
curl -H 'DD-API-KEY: §' https://example.org
curl -H "apikey: §" https://example.org/rest/v1
curl -u §: https://example.org/v1/charges
x-csrf-token: §
https://example.org/api/v4/projects?private_token=§
https://example.org/hook?channel=ops&secret=§
https://gitlab-ci-token:§@example.org/a.git
{"access_token":"§","expires_in":3600}
{'consumer_key': '§'}
  auth_token: §
  secretAccessKey: "§"
npmAuthToken: "§"
token = "§"
_auth=§
PresharedKey = §
mapboxgl.accessToken = '§';
WebClient(token="§")
req.Header.Add("X-Api-Token", "§")
jwt.sign(payload, '§')
self.api_secret = '§'
<string name="maps_api_key">§</string>
Root Token: §
API key: §
use this token: §
DD_API_KEY=§
export CLOUDFLARE_API_TOKEN=§
TWILIO_AUTH_TOKEN="§"
AZURE_OPENAI_KEY=§
SUPABASE_SERVICE_ROLE_KEY=§
declare -x VAULT_TOKEN="§"
        "GITEA_TOKEN=§",
"env": {"BRAVE_API_KEY": "§"}
SENTRY_DSN=https://§@o1.ingest.example.io/42
aws_session_token = §
"SessionToken": "§",
    token: §
apiKey: "§",
encryption_key: §
license_key: '§'
api-key: §
> X-Vault-Token: §
curl -H "x-goog-api-key: §" https://example.org
curl --header 'X-Amz-Security-Token: §' https://example.org
curl -H "Authorization: ApiKey §" https://example.org
curl --oauth2-bearer § https://example.org
curl -b "session=§" https://example.org
GET /v2/items?limit=5&apikey=§ HTTP/1.1
wss://example.org/socket?token=§
https://example.org/data?q=London&appid=§
grant_type=client_credentials&client_id=shop&client_secret=§
https://oauth2:§@git.example.org/a.git
kubeadm join 10.0.0.1:6443 --token §
sonar-scanner -Dsonar.token=§
dotnet nuget push a.nupkg --api-key §
ngrok config add-authtoken §
vault login §
openai.api_key = "§"
new Client({ accessToken: '§' })
const WEBHOOK_SECRET = `§`;
headers = {"X-Api-Key": "§"}
<ApiKey>§</ApiKey>
here's the api key: §
The new access token is `§`.
"""

HARMLESS = r"""
fix auth in 9fceb02d0ae598e95dc970b74767f19372d61af8
the token count of toolu_01XkQ7vZ3mRb9LwT2cHn8JpD
git push origin feature-add-oauth2-login-page
mkdir -p Build2024
git log -p 9fceb02d
pytest -p xdist2 -u
sock.connect("localhost", "8080")
connect("db", "shop", "utf8mb4")
Client("eu-central-1")
JIRA_ISSUE_KEY=SHOP-1234
STORAGE_KEY=settings_v2
git clone https://jo1985@example.org/a.git
max_tokens=4096 and "input_tokens": 123456, token_count = 1234567890
postgres://postgres:postgres@localhost:5432/app amqp://guest:guest@mq x://app:app@db
POSTGRES_PASSWORD=postgres
PGPASSWORD=$DB_PASSWORD psql; export TOKEN="$(gh auth token)"; API_KEY=${API_KEY:?}
password: ${{ secrets.DB_PASSWORD }}
password: "{{ vault_db_password }}"
password: !secret db_password
API_KEY=your-api-key-here
API_KEY=<paste it here>
JWT_SECRET=changeme
DB_PASSWORD=
DB_PASSWORD=********
DB_PASSWORD=⏎DB_HOST=db1.internal
OPENAI_API_KEY=sk-...
DB_PASSWORD_FILE=/run/secrets/db
PWD=/home/me/app2 OLDPWD=/tmp
GOOGLE_APPLICATION_CREDENTIALS=./service-account.json
password = request.form["password"]
password = getpass()
self.password = password
User(password=password2, hashed_password=argon2_hash)
DB_PASSWORD=${DB_PASSWORD:?Variable not set}
WORK=/private/var/folders/45/sdnm1hp10nj1s9q57dp3bc5h0000gn/T/go
connect(password=password, token=access_token)
password: string;
    password: SecretStr
def login(user: str, password: str | None = None):
password = models.CharField(max_length=128)
token := base64.StdEncoding.EncodeToString(raw)
secret = sha256(seed)
Password: cfg.DB.Password,
if password == "" or token != other2:
{"password": null, "token": true, "secret": {"a": 1}}
{"password": "Password is required"}
const TOKEN_KEY = "auth_token";
secretName: tls-cert-2024
id-token: write
credentials: "same-origin"
--- PASS: TestLogin2 (0.00s)
os.WriteFile(file, []byte("secret: "+highEntropySecret), 0o644)
  test.secret: Staging=? Worktree=?
journalctl -u app -p err; mysql -u root -p app_db2
docker login registry-mirror-eu-west-1.example.org; the login authentication_handler_v2
First pass: tokenize2
Remove the folder identified by `path`, or identified by 'name'.
size = connect(token=token).describe(name).size
token = secrets.token_hex(LENGTH // 2)
password = base64.b64encode(os.urandom(24))
_WORD_TOKEN = re.compile(r"[0-9A-Za-z]+")
option_pat = r'[a-z](?:[a-z0-9-]*)'
$password = $config->{password};
def end(self, token: ProgressToken, value: WorkDoneProgressEnd) -> None:
password: SecretBytes
It failed to set PSK identity hints.
Enter password: ⏎ERROR 1045
The password is stored in the vault, and the token is refreshed every 15min.
Hash the password with argon2id.
password: the one that you chose
Use --password to give it, or --token TOKEN.
mysql -u root -p app
docker run --name mysql -p 3306:3306 mysql:8
mkdir -p mysql/data && ssh -p 2222 host
curl -u "$USER:$PASSWORD" https://example.org
docker run -u 1000:1000 curlimages/curl
http://localhost:3000/users/me@example.org
https://example.org/npm/vue@3.4.0/dist
cache_key = "a3f5c9d2e8b7a1f4c6d0e9b8"
"session_id": "123e4567-e89b-12d3-a456-426614174000"
GIT_COMMIT=9fceb02d0ae598e95dc970b74767f19372d61af8
nextPageToken: "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"
"""


def each_of(forms):
    return [form.replace("⏎", "\n") for form in forms.strip("\n").split("\n")]
