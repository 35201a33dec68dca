# Three nodes on three machines. See docs/cluster.md. Push the image to your
# registry and name it below, and then:
#
#   kubectl create secret generic warren \
#     --from-literal=cluster-secret="$(openssl rand -hex 32)" --from-literal=password=choose-one
#   kubectl apply -f packaging/cluster/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: warren
data:
  cluster.conf: |
    cluster.address = $(POD_NAME).warren-nodes:25672
    cluster.peers.1 = warren-0.warren-nodes:25672
    cluster.peers.2 = warren-1.warren-nodes:25672
    cluster.peers.3 = warren-2.warren-nodes:25672
    prometheus.tcp.ip = 0.0.0.0
---
# The nodes find each other by this one, and must do so before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: warren-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: warren}
  ports:
    - {name: cluster, port: 25672}
    - {name: prometheus, port: 15692}
---
# Clients use this one, which leads only to nodes that have a majority.
apiVersion: v1
kind: Service
metadata:
  name: warren
spec:
  selector: {app.kubernetes.io/name: warren}
  ports:
    - {name: amqp, port: 5672}
    - {name: management, port: 15672}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warren
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warren}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warren
spec:
  serviceName: warren-nodes
  replicas: 3
  # No node is ready until others are up, so they cannot start in turn.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: warren}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warren}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: warren}
      containers:
        - name: warren
          image: registry.example.com/warren:VERSION
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: WARREN_CLUSTER_SECRET
              valueFrom:
                secretKeyRef: {name: warren, key: cluster-secret}
            - name: RABBITMQ_DEFAULT_USER
              value: app
            - name: RABBITMQ_DEFAULT_PASS
              valueFrom:
                secretKeyRef: {name: warren, key: password}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: management, containerPort: 15672}
            - {name: prometheus, containerPort: 15692}
            - {name: cluster, containerPort: 25672}
          # There is no liveness probe: a restart cures neither a lost majority nor a long recovery.
          readinessProbe:
            exec:
              command: [rabbitmq-diagnostics, -q, check_running]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/warren}
            - {name: settings, mountPath: /etc/rabbitmq/conf.d, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: warren}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
