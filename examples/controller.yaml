# yaml-language-server: $schema=../schemas/config.schema.json
#
# The file form: the declarations stand here, so the gateway needs no plugin.
# Routes and stream routes use them with `upstream_id: ec2-NAME`.
#
#   apisix-ec2 run --config examples/controller.yaml

gateway:
  url: ${APISIX_ADMIN_URL:-http://127.0.0.1:9180}
  key: ${APISIX_ADMIN_KEY}

region: us-east-1

upstreams:
  # The running instances tagged app=orders, and env=prod or env=canary.
  - name: orders
    tags: { app: orders, env: [prod, canary] }
    exclude_tags: { maintenance: "*" }
    # Leaves out what Auto Scaling has in a warm pool or in Standby.
    require_in_service: true
    port: 8080

  # The InService members of an Auto Scaling group, each while it passes its health check.
  - name: payments
    auto_scaling_group: payments-prod
    port: 8080
    health: { http_path: /healthz }
    min_ready: { percent: 75 }
    upstream:
      type: least_conn
      timeout: { connect: 2, send: 10, read: 10 }
