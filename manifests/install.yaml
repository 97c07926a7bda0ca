# Rendered from manifests/chart by `make manifests`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-admission
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: gpu-admission/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-admission

---
# Source: gpu-admission/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "gpu-admission"
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
---
# Source: gpu-admission/templates/certificates.yaml
# The replicas fill this in. It is made here because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
type: Opaque

---
# Source: gpu-admission/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
data:
  config.yaml: |
    apiVersion: gpu-admission/v1
    exemptNamespaces:
    - kube-system
    - gpu-operator
    - gpu-operator-resources
    - nvidia-gpu-operator
    - kai-resource-reservation
    gpuResources:
    - nvidia.com/gpu
    - nvidia.com/gpu.shared
    - nvidia.com/mig-*
    - nvshare.com/gpu
    probe:
      image: localhost/gpu-admission:0.3.0
      imagePullPolicy: IfNotPresent

---
# Source: gpu-admission/templates/metrics-rbac.yaml
# Bind a scraper's account to this, and its token may read every series on the secure port.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-admission-metrics
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}

---
# Source: gpu-admission/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-admission
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
rules:
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [limitranges, nodes], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceclaimtemplates], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, get, patch, list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [gpu-admission]
    verbs: [get, list, watch, patch]
---
# Source: gpu-admission/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-admission
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-admission}
subjects:
  - {kind: ServiceAccount, name: "gpu-admission", namespace: "gpu-admission"}
---
# Source: gpu-admission/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gpu-admission], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]} # some deploy tools skip Leases
  - {apiGroups: [""], resources: [secrets], resourceNames: [gpu-admission], verbs: [get, list, watch, update]}
---
# Source: gpu-admission/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-admission}
subjects:
  - {kind: ServiceAccount, name: "gpu-admission", namespace: "gpu-admission"}

---
# Source: gpu-admission/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    app.kubernetes.io/name: gpu-admission
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: secure-metrics, port: 8444, targetPort: secure-metrics}

---
# Source: gpu-admission/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-admission
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpu-admission
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: "gpu-admission"
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: gpu-admission
          matchLabelKeys:
          - pod-template-hash
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: gpu-admission
          matchLabelKeys:
          - pod-template-hash
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: webhook
          image: "localhost/gpu-admission:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/gpu-admission/config/config.yaml
            - --port=8443
            - --metrics-port=8080
            - --self-managed-tls=gpu-admission
            - --ca-settle-seconds=60
          env:
            - name: GPU_ADMISSION_LOG_LEVEL
              value: info
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
            - {name: secure-metrics, containerPort: 8444}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: config, mountPath: /etc/gpu-admission/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: gpu-admission}

---
# Source: gpu-admission/templates/registration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: gpu-admission
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: enforce.pods.gpu-admission.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        namespace: "gpu-admission"
        name: gpu-admission
        port: 443
        path: /mutate
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - key: gpu-admission/mode
          operator: In
          values:
          - enforce
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","gpu-operator","gpu-operator-resources","nvidia-gpu-operator","kai-resource-reservation","gpu-admission"]}
    matchConditions:
      - name: may-want-a-gpu
        expression: |-
          [object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(list,
            list != null && list.exists(c,
              c.?resources.?limits.orValue({}).exists(name, name.matches('^(nvidia[.]com/gpu|nvidia[.]com/gpu[.]shared|nvidia[.]com/mig-.*|nvshare[.]com/gpu|nvidia[.]com/gpumem.*|nvidia[.]com/gpucores|volcano[.]sh/vgpu-.*|aliyun[.]com/gpu-mem|(?i:(?:(?:requests[.]|limits[.])?(?:nvidia|nvida|nvdia|nvidi|nvidai|nvidea|nivida|nividia|invidia)(?:[.](?:com|co|con|cm|io|org|ai))?[-/._])?(?:gpus?|gup|gpu[-._]?count)|alpha[.]kubernetes[.]io/nvidia-gpu))$'))
              || c.?resources.?claims.hasValue()
              || c.?resources.?requests[?'deviceclass.resource.kubernetes.io/gpu.nvidia.com'].hasValue()
              || c.?resources.?requests[?'deviceclass.resource.kubernetes.io/mig.nvidia.com'].hasValue()
              || c.?env.orValue([]).exists(e, e.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES')
              || c.?command[?2].orValue('') == 'webhook.probe'
              || c.?command[?0].orValue('').startsWith('/.gpu-admission')))
          || ['gpu-fraction', 'gpu-memory', 'gpu-admission/changes'].exists(key, object.metadata.?annotations[?key].hasValue())
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
  - name: audit.pods.gpu-admission.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        namespace: "gpu-admission"
        name: gpu-admission
        port: 443
        path: /audit
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - key: gpu-admission/mode
          operator: Exists
        - key: gpu-admission/mode
          operator: NotIn
          values:
          - enforce
          - disabled
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","gpu-operator","gpu-operator-resources","nvidia-gpu-operator","kai-resource-reservation","gpu-admission"]}
    matchConditions:
      - name: may-want-a-gpu
        expression: |-
          [object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(list,
            list != null && list.exists(c,
              c.?resources.?limits.orValue({}).exists(name, name.matches('^(nvidia[.]com/gpu|nvidia[.]com/gpu[.]shared|nvidia[.]com/mig-.*|nvshare[.]com/gpu|nvidia[.]com/gpumem.*|nvidia[.]com/gpucores|volcano[.]sh/vgpu-.*|aliyun[.]com/gpu-mem|(?i:(?:(?:requests[.]|limits[.])?(?:nvidia|nvida|nvdia|nvidi|nvidai|nvidea|nivida|nividia|invidia)(?:[.](?:com|co|con|cm|io|org|ai))?[-/._])?(?:gpus?|gup|gpu[-._]?count)|alpha[.]kubernetes[.]io/nvidia-gpu))$'))
              || c.?resources.?claims.hasValue()
              || c.?resources.?requests[?'deviceclass.resource.kubernetes.io/gpu.nvidia.com'].hasValue()
              || c.?resources.?requests[?'deviceclass.resource.kubernetes.io/mig.nvidia.com'].hasValue()
              || c.?env.orValue([]).exists(e, e.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES')
              || c.?command[?2].orValue('') == 'webhook.probe'
              || c.?command[?0].orValue('').startsWith('/.gpu-admission')))
          || ['gpu-fraction', 'gpu-memory', 'gpu-admission/changes'].exists(key, object.metadata.?annotations[?key].hasValue())
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
  - name: restore.pods.gpu-admission.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        namespace: "gpu-admission"
        name: gpu-admission
        port: 443
        path: /restore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [UPDATE], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.azure.com/managedby
          operator: NotIn
          values:
          - aks
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","gpu-operator","gpu-operator-resources","nvidia-gpu-operator","kai-resource-reservation","gpu-admission","kube-public","kube-node-lease"]}
    objectSelector:
      matchLabels: {gpu-admission/mutated: "true"}
    matchConditions:
      - name: changes-the-spec # most updates are to labels or finalizers, and must not wait for us
        expression: object.spec != oldObject.spec
    failurePolicy: Ignore

---
# Source: gpu-admission/templates/rbac.yaml
# The replicas record here how far they have counted. It is in the chart so that uninstalling removes it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: gpu-admission
  namespace: "gpu-admission"
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
---
# Source: gpu-admission/templates/registration-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpu-admission-registration
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["admissionregistration.k8s.io"], apiVersions: [v1], operations: ["UPDATE"], resources: ["mutatingwebhookconfigurations"]}
  matchConditions:
    - name: our-account
      expression: request.userInfo.?username.orValue("") == "system:serviceaccount:gpu-admission:gpu-admission"
  variables:
    - {name: now, expression: dyn(object)}
    - {name: was, expression: dyn(oldObject)}
    - {name: entries, expression: 'dyn(object.?webhooks.orValue([]))'}
    - {name: oldEntries, expression: 'dyn(oldObject.?webhooks.orValue([]))'}
  validations:
    - message: gpu-admission may not add, remove or reorder the entries of its registration
      expression: variables.entries.map(entry, entry.name) == variables.oldEntries.map(entry, entry.name)
    - message: gpu-admission may change nothing in an entry of its registration but caBundle
      expression: >-
        variables.entries.all(entry, variables.oldEntries.all(old, old.name != entry.name ||
          entry.all(k, k == "clientConfig" || k in old && entry[k] == old[k]) &&
          old.all(k, k == "clientConfig" || k in entry) &&
          entry.clientConfig.all(k, k == "caBundle" || k in old.clientConfig && entry.clientConfig[k] == old.clientConfig[k]) &&
          old.clientConfig.all(k, k == "caBundle" || k in entry.clientConfig)))
    - message: gpu-admission may not change its registration's metadata
      expression: >-
        ["labels", "annotations", "finalizers", "ownerReferences"].all(k,
          (k in variables.now.metadata) == (k in variables.was.metadata) &&
          (!(k in variables.now.metadata) || variables.now.metadata[k] == variables.was.metadata[k]))
---
# Source: gpu-admission/templates/registration-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpu-admission-registration
  labels:
    app.kubernetes.io/name: gpu-admission
    app.kubernetes.io/version: 0.3.0
spec: {policyName: gpu-admission-registration, validationActions: [Deny]}
