# What the pods of gateways, coordinators and shards have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      serviceAccountName: rankshard
      # A Service named rankshard would otherwise set RANKSHARD_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: rankshard:0.2.0
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          envFrom:
            - configMapRef: {name: rankshard}
          env:
            - name: RANKSHARD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: RANKSHARD_ADVERTISE_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: RANKSHARD_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: rankshard, key: cluster-secret}}
            - name: RANKSHARD_ETCD
              valueFrom: {secretKeyRef: {name: rankshard, key: etcd}}
          ports:
            - {name: grpc, containerPort: 7440}
            - {name: metrics, containerPort: 7490}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          # It fails only when the event loop is stuck, and never for an outage of etcd or the ledger.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: cluster-tls, mountPath: /tls/cluster, readOnly: true}
            - {name: etcd-tls, mountPath: /tls/etcd, readOnly: true}
      volumes:
        - name: cluster-tls
          secret: {secretName: rankshard-cluster-tls, defaultMode: 288} # 0440
        - name: etcd-tls
          secret: {secretName: rankshard-etcd-tls, defaultMode: 288}
