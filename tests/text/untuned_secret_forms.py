"""Forms that the masker was not tuned on, for benchmarks/masking.py. Tuning on them spoils that."""

PASSWORDS = r"""
MINIO_ROOT_PASSWORD=§
export ELASTIC_PASSWORD=§ && ./start.sh
sudo BORG_PASSPHRASE='§' borg list
NEO4J_AUTH=neo4j/§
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
echo 'jo:§' | chpasswd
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
the wifi password is "§"
"""

KEYS = r"""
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
"""
