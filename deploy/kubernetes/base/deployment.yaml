apiVersion: apps/v1
kind: Deployment
metadata:
  name: nextpick
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: nextpick
      app.kubernetes.io/component: api
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *labels
    spec:
      # Otherwise the Service named nextpick sets NEXTPICK_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: nextpick
          image: nextpick-serve
          args: [serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: nextpick}
            - secretRef: {name: nextpick}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: "2", memory: 2Gi, ephemeral-storage: 4Gi}
            limits: {memory: 2Gi}
          # On another kind of processor than the image was built on, the kernels are compiled.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests go on arriving until every node has dropped this pod from the Service.
            preStop:
              sleep: {seconds: 10}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
