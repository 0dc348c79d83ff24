# Two replicas on a Redis that you provide. docs/deploy.md says how to make the image and the Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftrec
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: driftrec
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # or the Service below would set DRIFTREC_PORT=tcp://...
      terminationGracePeriodSeconds: 60 # to drain and save a snapshot
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driftrec
          image: driftrec:0.1.0 # replace it with the name that you pushed
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - secretRef: {name: driftrec}
          env:
            # Named here so that no pod starts without it, on an embedded store of its own.
            - name: DRIFTREC_REDIS_URL
              valueFrom:
                secretKeyRef: {name: driftrec, key: DRIFTREC_REDIS_URL}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Mount nothing on /var/cache/driftrec: that would hide the image's compiled models.
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # uploads to /replay
            - {name: rescued, mountPath: /data}
          # Only readiness waits for the state, so a long restore or build is never killed.
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # requests still arrive until every node has dropped this pod
              exec: {command: [sleep, "5"]}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: rescued, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: driftrec
spec:
  selector:
    app.kubernetes.io/name: driftrec
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftrec
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: driftrec
