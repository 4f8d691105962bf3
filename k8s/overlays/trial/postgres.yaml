apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rankshard-postgres
spec:
  replicas: 1
  serviceName: rankshard-postgres
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: postgres}
    spec:
      serviceAccountName: rankshard
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The image's own user.
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: rankshard}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: rankshard, key: postgres-password}}
            # Below the mount, whose own folder this user cannot own.
            - {name: PGDATA, value: /var/lib/postgresql/data/ledger}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=rankshard]}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: socket
          emptyDir: {}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: rankshard-postgres
spec:
  selector: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: postgres}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rankshard-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}
      ports: [{port: 5432}]
