apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankshard-gateway
spec:
  # The autoscaler sets the number of replicas.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
    spec:
      # The linger, and then 5 s for the calls in progress.
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
      containers:
        - name: server
          command: [rankshard-gateway]
          env:
            - name: RANKSHARD_LEDGER
              valueFrom: {secretKeyRef: {name: rankshard, key: ledger}}
            - {name: RANKSHARD_TLS_CERT, value: /tls/public/tls.crt}
            - {name: RANKSHARD_TLS_KEY, value: /tls/public/tls.key}
            # A Service balances connections, not calls. Reconnecting is how a new pod gets load.
            - {name: RANKSHARD_CONNECTION_SECONDS, value: "20"}
            # Time for the Service to drop a stopping pod, and then for its connections to leave.
            - {name: RANKSHARD_LINGER_SECONDS, value: "30"}
          ports:
            - {name: https, containerPort: 7480}
          # One Python process uses about one core.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          volumeMounts:
            - {name: public-tls, mountPath: /tls/public, readOnly: true}
      volumes:
        - name: public-tls
          secret: {secretName: rankshard-public-tls, defaultMode: 288} # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: rankshard
spec:
  selector: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
  ports:
    - {name: grpc, port: 7440, targetPort: grpc}
    - {name: https, port: 7480, targetPort: https}
---
# Resolves to every ready gateway, for gRPC clients and proxies that balance each call.
apiVersion: v1
kind: Service
metadata:
  name: rankshard-gateways
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
  ports:
    - {name: grpc, port: 7440, targetPort: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rankshard-gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: rankshard-gateway}
  minReplicas: 2
  # Each may hold 10 connections to each ledger database.
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rankshard-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
