# Its data is not kept: the cluster comes back from the ledger alone.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankshard-etcd
spec:
  replicas: 1
  # Two at once would be two separate stores.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: etcd}
    spec:
      serviceAccountName: rankshard
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: etcd
          # Before 3.6.9, a member that had been paused could serve a stale read.
          image: gcr.io/etcd-development/etcd:v3.6.16
          command:
            - etcd
            - --data-dir=/data/etcd
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://rankshard-etcd:2379
            - --listen-peer-urls=http://127.0.0.1:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --auto-compaction-retention=10m
            - --client-cert-auth
            - --trusted-ca-file=/tls/ca.crt
            - --cert-file=/tls/tls.crt
            - --key-file=/tls/tls.key
          ports:
            - {name: client, containerPort: 2379}
            - {name: health, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /health, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: data
          emptyDir: {}
        - name: tls
          secret: {secretName: rankshard-etcd-server-tls, defaultMode: 288} # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: rankshard-etcd
spec:
  selector: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: etcd}
  ports:
    - {name: client, port: 2379, targetPort: client}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rankshard-etcd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: etcd}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankshard}
      ports: [{port: 2379}]
