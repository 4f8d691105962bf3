#!/bin/sh
# Prints the trial's Secrets, with random passwords and certificates that last a year:
#
#     sh make-secrets.sh CA_FILE [NAME...] | kubectl create -f -
#
# CA_FILE is written, for clients to trust. Each NAME, such as DNS:scores.example or IP:10.0.0.7,
# is added to the certificates of the gateways and of etcd. The authorities' keys are not kept.
set -eu

if [ $# -eq 0 ]; then
    echo "usage: sh make-secrets.sh CA_FILE [DNS:NAME | IP:ADDRESS]..." >&2
    exit 2
fi
ca_file=$1
shift
names=""
for name in "$@"; do names="$names,$name"; done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

quietly() {
    "$@" 2> "$work/errors" || { cat "$work/errors" >&2; exit 1; }
}

# certificate FILE AUTHORITY EXTENSION...; a file that is its own authority signs itself.
certificate() {
    file=$work/$1 subject=/CN=rankshard-$1 signer=$work/$2
    shift 2
    printf '%s\n' "$@" subjectKeyIdentifier=hash authorityKeyIdentifier=keyid > "$file.extensions"
    quietly openssl ecparam -genkey -noout -name prime256v1 -out "$file.key"
    quietly openssl req -new -key "$file.key" -subj "$subject" -out "$file.request"
    if [ "$file" = "$signer" ]; then
        set -- -signkey "$file.key"
    else
        set -- -CA "$signer.crt" -CAkey "$signer.key"
    fi
    quietly openssl x509 -req -sha256 -days 365 -in "$file.request" -extfile "$file.extensions" \
        -set_serial "0x$(openssl rand -hex 8)" -out "$file.crt" "$@"
}

secret() {
    printf -- '---\napiVersion: v1\nkind: Secret\n'
    printf 'metadata: {name: rankshard%s, namespace: rankshard}\n' "$1"
}

tls_secret() {
    secret "-$1-tls"
    printf 'type: kubernetes.io/tls\ndata:\n'
    printf '  ca.crt: %s\n' "$(openssl base64 -A -in "$work/$2.crt")"
    printf '  tls.crt: %s\n' "$(openssl base64 -A -in "$work/$1.crt")"
    printf '  tls.key: %s\n' "$(openssl base64 -A -in "$work/$1.key")"
}

# Three, so that a certificate made for one use is good for no other.
for authority in public-ca cluster-ca etcd-ca; do
    certificate $authority $authority basicConstraints=critical,CA:TRUE keyUsage=critical,keyCertSign
done
both=extendedKeyUsage=serverAuth,clientAuth
services=DNS:rankshard,DNS:rankshard.rankshard.svc,DNS:rankshard-gateways.rankshard.svc
certificate public public-ca extendedKeyUsage=serverAuth \
    "subjectAltName=$services,DNS:localhost,IP:127.0.0.1$names"
certificate cluster cluster-ca $both subjectAltName=DNS:rankshard-cluster
certificate etcd etcd-ca extendedKeyUsage=clientAuth
certificate etcd-server etcd-ca $both "subjectAltName=DNS:rankshard-etcd$names"
cp "$work/public-ca.crt" "$ca_file"

password=$(openssl rand -hex 24)
secret ""
cat <<END
stringData:
  cluster-secret: "$(openssl rand -hex 24)"
  etcd: https://rankshard-etcd:2379
  ledger: postgresql://rankshard:$password@rankshard-postgres/rankshard
  postgres-password: "$password"
END
tls_secret public public-ca
tls_secret cluster cluster-ca
tls_secret etcd etcd-ca
tls_secret etcd-server etcd-ca
