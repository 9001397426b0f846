"""Forms that the masker was not tuned on, for benchmarks/masking.py. Tuning on them spoils that."""

PASSWORDS = r"""
KEYCLOAK_ADMIN_PASSWORD=§
export BORG_PASSPHRASE='§'
NEO4J_AUTH=neo4j/§
CLICKHOUSE_PASSWORD: "§"
RABBITMQ_DEFAULT_PASS=§
ORACLE_PWD=§
set FTP_PASS=§
TF_VAR_db_password=§ terraform apply
docker run -e MSSQL_SA_PASSWORD=§ mssql
kubectl create secret generic db --from-literal=password=§
kubectl create secret docker-registry reg --docker-username=jo --docker-password=§
az login --service-principal -u 7f3a -p § --tenant shop
az sql server create -n shop --admin-user jo --admin-password §
gcloud sql users set-password jo --instance=shop --password=§
oc login https://api.example.org:6443 -u jo -p §
cqlsh db.internal -u cassandra -p §
cypher-shell -a bolt://db:7687 -u neo4j -p §
influx -username jo -password §
clickhouse-client --host db --password §
svn checkout --username jo --password § https://example.org/svn
twine upload -u jo -p § dist/*
keytool -list -keystore app.jks -storepass §
gpg --batch --passphrase § -d notes.gpg
unrar x -p§ backup.rar
wget --http-user=jo --http-password=§ https://example.org/a
nmcli dev wifi connect Home password §
ansible-playbook site.yml -e ansible_become_pass=§
mvn deploy -Dgpg.passphrase=§
./gradlew publish -PmavenPassword=§
redis-cli -u redis://default:§@cache:6379
amqps://shop:§@mq.example.org/vhost
smtp://jo%40example.org:§@mail.example.org:587
host=db port=5432 user=shop password=§ sslmode=require
Server=db;Database=shop;Uid=jo;Pwd=§;
spring.rabbitmq.password=§
quarkus.datasource.password=§
sasl.jaas.config=PlainLoginModule required username="jo" password="§";
wpa_passphrase=§
    keyPassword '§'
define('DB_PASSWORD', '§');
$smtpPassword = '§';
psycopg2.connect(host="db", user="shop", password="§")
ftplib.FTP("files.example.org", "jo", "§")
imap.login("jo@example.org", "§")
conn.simple_bind_s("cn=admin", "§")
new Sequelize('shop', 'jo', '§', { host: 'db' })
req.SetBasicAuth("jo", "§")
dataSource.setPassword("§");
await page.fill('#password', '§')
WiFi.begin("Home", "§");
ALTER ROLE shop WITH LOGIN PASSWORD '§';
CREATE LOGIN shop WITH PASSWORD = '§';
db.createUser({user: "shop", pwd: "§", roles: []})
<property name="hibernate.connection.password" value="§"/>
<add key="SmtpPassword" value="§" />
{"email":"jo@example.org","password":"§"}
username=jo&password=§&grant_type=password
Temporary password: §
the wifi password is §
log in as admin with password §
user: jo pw: §
"""

KEYS = r"""
MISTRAL_API_KEY=§
export CLOUDFLARE_API_TOKEN="§"
TWILIO_AUTH_TOKEN=§
ALGOLIA_ADMIN_KEY=§
DEEPL_KEY=§
NEXTAUTH_SECRET=§
RAILS_MASTER_KEY=§
MEILI_MASTER_KEY: §
DD_APP_KEY=§
SENTRY_DSN=https://§@o1.ingest.example.org/42
ARG SONAR_TOKEN=§
fly secrets set WEBHOOK_SIGNING_SECRET=§
heroku config:set PUSHER_APP_SECRET=§
vercel deploy --token §
ngrok config add-authtoken §
wandb login §
doctl auth init -t §
gitlab-runner register --registration-token §
sonar-scanner -Dsonar.login=§
dotnet nuget push a.nupkg -k § -s https://example.org
npm config set //registry.example.org/:_authToken §
poetry config pypi-token.pypi §
cloudflared tunnel run --token §
curl -H "PRIVATE-TOKEN: §" https://example.org/api/v4/projects
curl -H "Ocp-Apim-Subscription-Key: §" https://example.org
curl -H "Authorization: ApiKey §" https://example.org
x-hasura-admin-secret: §
X-Vault-Token: §
Set-Cookie: sid=§; HttpOnly
wss://example.org/socket?access_token=§
https://example.org/hook?secret=§&id=4
https://mainnet.infura.io/v3/§
{"refresh_token":"§","expires_in":3600}
{"appId": "shop", "appSecret": "§"}
"SessionToken": "§",
    client-key-data: §
  registration_shared_secret: "§"
consumer_secret = '§'
app.config["SECRET_KEY"] = "§"
os.environ["TAVILY_API_KEY"] = "§"
headers = {"x-api-key": "§"}
mapboxgl.accessToken = '§';
sgMail.setApiKey("§")
new Stripe("§")
googlemaps.Client(key="§")
crypto.createHmac("sha256", "§")
private static final String API_SECRET = "§";
let apiToken: String = "§"
Your API key: §
here is the access token: §
use this key § for staging
"""
