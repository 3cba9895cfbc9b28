# admin: the controller writes upstreams through the Admin API. discovery: the gateways fetch their nodes from it.
mode: admin

image:
  # No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: registry.example.com/apisix-ec2
  # Default: the chart's appVersion.
  tag: ""
imagePullSecrets: []

# A Secret that you create, mounted at /etc/apisix-ec2/secret. Default: the Deployment's name.
# In admin mode it holds admin-key; in discovery mode, api-key and read-key.
secretName: ""
# Which of api-key, read-key and gateway-key it holds besides. Gateways need gateway-key.
secretKeys: []

# Any keys of the controller's file, such as upstreams, events and drain. They win over what the chart sets.
# Running pods take an edit of upstreams, hooks, events, credentials, aws, probes, the intervals or log_level, and a
# changed Secret, once the kubelet has updated their files. An edit of any other key replaces the pods.
config:
  region: us-east-1

admin:
  url: http://apisix-admin:9180
  # The gateway's etcd, through which the replicas elect a leader. With no endpoints, there is one replica.
  etcd:
    endpoints: [http://apisix-etcd:2379]
    prefix: /apisix
  replicas: 2

discovery:
  # Replicas elect a leader through config.state_url. Without that, there is one replica.
  replicas: 2
  # The volume of state_dir, which only a single replica has. On EBS, it ties that replica to one zone.
  persistence:
    enabled: true
    existingClaim: ""
    # EKS 1.30 and later have no default class.
    storageClass: ""
    size: 1Gi

serviceAccount:
  # On EKS, eks.amazonaws.com/role-arn. The role's policy is in examples/aws.
  annotations: {}

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  # Those that your Prometheus selects monitors by, such as release: kube-prometheus-stack.
  labels: {}
  # More fields of its endpoint, such as interval or tlsConfig.
  endpoint: {}

env: []
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
