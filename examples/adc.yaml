# For ADC, APISIX's declarative CLI:
#
#   apisix-ec2 validate examples/adc.yaml
#   adc sync -f examples/adc.yaml

services:
  - name: orders
    # ADC wants an upstream on every service. This one is used only until ec2-orders first has nodes.
    upstream:
      nodes: []
    plugins:
      ec2-upstream:
        name: orders
        region: us-east-1
        tags: { app: orders, env: [prod, canary] }
        require_in_service: true
        port: 8080
    routes:
      - name: orders
        uris: [/orders/*]
