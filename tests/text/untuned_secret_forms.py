"""Forms that the masker was not tuned on, for benchmarks/masking.py. Tuning on them spoils that."""

PASSWORDS = r"""
MONGO_INITDB_ROOT_PASSWORD=§
export RESTIC_PASSWORD="§"
AIRFLOW__SMTP__SMTP_PASSWORD=§
env SSHPASS=§ sshpass -e ssh host
VNC_PW=§
BASIC_AUTH=jo:§
  - "GF_DATABASE_PASSWORD=§"
podman run --env MARIADB_PASSWORD='§' mariadb
pulumi config set --secret dbPassword §
vault kv put secret/shop password=§
helm upgrade shop . --set-string postgresql.auth.password='§'
flyway -user=shop -password=§ migrate
liquibase --username shop --password § update
mongoexport --uri "mongodb://shop:§@db/shop"
mysqlcheck -u root -p§ --all-databases
mosquitto_pub -h mq -u jo -P § -t a -m b
openssl enc -aes-256-cbc -pass pass:§ -in a.tar
security unlock-keychain -p § build.keychain
signtool sign /f a.pfx /p § app.exe
curl -su jo:§ https://example.org/api
curl --data-urlencode "password=§" https://example.org/token
sqlalchemy.url = postgresql+psycopg://shop:§@db/shop
jdbc:sqlserver://db:1433;user=sa;password=§;
rtsp://viewer:§@10.0.0.9:554/stream
socks5://jo:§@10.0.0.2:1080
mail.smtp.password = §
elasticsearch.password: "§"
  replicationPassword: §
secret = "§"
AuthPass=§
'db' => ['user' => 'shop', 'passwd' => '§'],
Redis(host="cache", password='§')
new NetworkCredential("jo", "§")
mysqli_connect("db", "shop", "§", "shop");
User.objects.create_user("jo", password="§")
var adminPwd = "§";
with_password("§")
CREATE USER shop IDENTIFIED WITH mysql_native_password BY '§';
<server><username>jo</username><password>§</password></server>
{"Username":"jo","Secret":"§"}
Error: login failed for {user: 'jo', password: '§'}
Password for jo: §
the admin password is now §
creds are jo / §
"""

KEYS = r"""
COHERE_API_KEY=§
export CODECOV_TOKEN=§
MAILGUN_KEY="§"
NEW_RELIC_LICENSE_KEY=§
GOOGLE_CLIENT_SECRET='§'
ENCRYPTION_SALT=§
CONSUL_HTTP_TOKEN=§ consul members
  NODE_AUTH_TOKEN: §
$Env:GITEA_TOKEN="§"
argocd app list --auth-token §
netlify deploy --auth §
huggingface-cli login --token §
snyk auth §
docker swarm join --token § 10.0.0.1:2377
curl -H 'X-Auth-Key: §' https://example.org
curl -H "Circle-Token: §" https://example.org
X-Shopify-Access-Token: §
https://example.org/v3/geocode?address=a&apiKey=§
https://example.org/feed.ics?auth=§
https://example.org/api/run?code=§
https://x-token-auth:§@example.org/a.git
{"id_token": "§"}
{"private_key": "§", "type": "wallet"}
"githubToken": "§"
  bearer_token: §
  api_token = "§"
access_key: §
stripe.api_key = '§'
createClient(url, { apiKey: "§" })
Fernet(b"§")
const SIGNING_KEY: &str = "§";
<meta-data android:name="com.example.API_KEY" android:value="§"/>
Unseal Key 1: §
Client secret: §
my token is §
"""
