"""Forms that the masker was not tuned on, for benchmarks/masking.py. Tuning on them spoils that."""

PASSWORDS = r"""
GF_SECURITY_ADMIN_PASSWORD=§
export RESTIC_PASSWORD="§"
MONGO_INITDB_ROOT_PASSWORD: §
LDAP_BIND_PW=§
$env:SQL_PASSWORD = "§"
set -gx VAULT_PASS §
helm install db bitnami/postgresql --set auth.postgresPassword=§
helm repo add shop https://example.org --username jo --password §
aws rds create-db-instance --master-username jo --master-user-password §
argocd login cd.example.org --username admin --password §
vault login -method=userpass username=jo password=§
mongodump --uri mongodb://jo:§@db:27017/shop
mongosh -u jo -p § --authenticationDatabase admin
pg_dump "postgresql://jo:§@db/shop?sslmode=require"
skopeo copy --src-creds jo:§ docker://a docker://b
podman login -u jo -p § registry.example.org
mount -t cifs //nas/share /mnt -o username=jo,password=§
jarsigner -keystore a.jks -storepass § app.apk shop
qpdf --password=§ --decrypt a.pdf b.pdf
flyway -user=jo -password=§ migrate
wp config create --dbuser=jo --dbpass=§
jdbc:sqlserver://db:1433;user=jo;password=§;encrypt=true
sftp://jo:§@files.example.org/in
machine example.org login jo password §
db.internal:5432:shop:jo:§
<password>§</password>
EMAIL_HOST_PASSWORD = '§'
config.action_mailer.smtp_settings = { user_name: "jo", password: "§" }
'password' => '§',
admin_password = "§"
ConvertTo-SecureString "§" -AsPlainText -Force
DriverManager.getConnection(url, "jo", "§");
requests.get(url, auth=("jo", "§"))
redis.Redis(host="cache", password="§")
smtp.PlainAuth("", "jo", "§", "mail.example.org")
new NetworkCredential("jo", "§")
cy.get('[name=password]').type('§')
CREATE USER jo WITH ENCRYPTED PASSWORD '§';
SET PASSWORD FOR 'jo'@'%' = '§';
The root password was changed to §
my password is "§", can you try it?
Login: jo⏎Password: §
"""

KEYS = r"""
RESEND_API_KEY=§
export PULUMI_ACCESS_TOKEN=§
AZURE_CLIENT_SECRET="§"
R2_SECRET_ACCESS_KEY=§
CLERK_SECRET_KEY=§
COOKIE_ENCRYPTION_KEY: §
NEW_RELIC_LICENSE_KEY=§
ENV CODECOV_TOKEN §
netlify deploy --auth § --prod
snyk auth §
cargo login §
huggingface-cli login --token §
kubeadm join 10.0.0.1:6443 --token §
kubectl --token=§ get pods
aws configure set aws_secret_access_key §
mc alias set shop https://s3.example.org shopuser §
git clone https://oauth2:§@git.example.org/shop.git
gem push shop.gem --key §
curl -H "X-Auth-Token: §" https://example.org
curl -H 'api-key: §' https://example.org
curl -d client_id=shop -d client_secret=§ https://example.org/token
Authorization: token §
https://example.org/v1/geocode?apiKey=§&q=Bonn
https://example.org/reset?token=§
https://discord.com/api/webhooks/123456789012345678/§
DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=§;
{"access_token": "§", "token_type": "bearer"}
    token: §
secret_key_base: §
api_token = "§"
const client = new Anthropic({ apiKey: "§" });
jwt.sign(payload, "§", { expiresIn: "1h" })
Mixpanel.init(apiSecret: "§")
req.Header.Set("X-API-Key", "§")
openai.api_key = "§"
#define AUTH_TOKEN "§"
I made a new token, it's §
the staging secret is §
"""
