# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a replica that stays down is reported
    interval: 1m
    input_series:
      - { series: 'up{job="apisix-ec2"}', values: 1 0x10 }
    alert_rule_test:
      - { alertname: ApisixEc2Down, eval_time: 3m }
      - alertname: ApisixEc2Down
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, job: apisix-ec2 }
            exp_annotations:
              summary: A replica of the controller cannot be scraped. Read its log.
              runbook: docs/operations.md

  - name: a quick take-over is quiet, and a long gap or two leaders are not
    interval: 1m
    input_series:
      - { series: 'apisix_ec2_leader{instance="a"}', values: 1 0x9 1x10 }
      - { series: 'apisix_ec2_leader{instance="b"}', values: 0 0 1 1 1 0x5 1x10 }
    alert_rule_test:
      - { alertname: ApisixEc2NoLeader, eval_time: 3m }
      - alertname: ApisixEc2NoLeader
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica leads, so upstreams keep their nodes but do not follow the fleet.
              runbook: docs/operations.md
      - { alertname: ApisixEc2SeveralLeaders, eval_time: 12m }
      - alertname: ApisixEc2SeveralLeaders
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Several replicas write. Configure etcd, so that they elect one.
              runbook: docs/reference/conditions.md#conflict

  - name: a critical condition of an upstream or of the controller is reported, also across a take-over
    interval: 1m
    input_series:
      - {
          series: 'apisix_ec2_condition{name="orders",reason="Unhealthy",severity="critical",instance="a"}',
          values: 1 stale,
        }
      - {
          series: 'apisix_ec2_condition{name="orders",reason="Unhealthy",severity="critical",instance="b"}',
          values: _ 1x5,
        }
      - { series: 'apisix_ec2_condition{reason="GatewayUnreadable",severity="critical"}', values: 1x5 }
      - { series: 'apisix_ec2_condition{name="web",reason="NotReady",severity="critical"}', values: 1 stale }
    alert_rule_test:
      - { alertname: ApisixEc2Critical, eval_time: 0m }
      - alertname: ApisixEc2Critical
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, name: orders, reason: Unhealthy }
            exp_annotations:
              summary: orders has the condition Unhealthy. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#unhealthy
          - exp_labels: { severity: critical, reason: GatewayUnreadable }
            exp_annotations:
              summary: The controller has the condition GatewayUnreadable. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#gatewayunreadable

  - name: a warning that lasts is reported, whatever its reason, and a gateway that was scaled in is not
    interval: 1m
    input_series:
      - { series: 'apisix_ec2_condition{name="orders",reason="AddedLater",severity="warning"}', values: 1x20 }
      - { series: 'apisix_ec2_condition{reason="GatewaySilent",severity="warning"}', values: 1x5 stale }
      - { series: 'apisix_ec2_condition{reason="GatewaySilent",severity="info"}', values: _x6 1x20 }
      - { series: 'apisix_ec2_condition{name="web",reason="Advisory",severity="info"}', values: 1x20 }
    alert_rule_test:
      - { alertname: ApisixEc2Warning, eval_time: 9m }
      - alertname: ApisixEc2Warning
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, name: orders, reason: AddedLater }
            exp_annotations:
              summary: orders has the condition AddedLater. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#addedlater
      - alertname: ApisixEc2Warning
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, name: orders, reason: AddedLater }
            exp_annotations:
              summary: orders has the condition AddedLater. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#addedlater
      - { alertname: ApisixEc2Critical, eval_time: 18m }

  - name: a condition that moves between warning and critical is reported, and one that stays critical only once
    interval: 1m
    input_series:
      - {
          series: 'apisix_ec2_condition{name="orders",reason="RequestsFailing",severity="warning"}',
          values: 1 stale 1 stale 1 stale 1 stale 1 stale 1,
        }
      - {
          series: 'apisix_ec2_condition{name="orders",reason="RequestsFailing",severity="critical"}',
          values: _ 1 stale 1 stale 1 stale 1 stale 1 stale,
        }
      - { series: 'apisix_ec2_condition{reason="NoGatewayPolls",severity="critical"}', values: 1x20 }
    alert_rule_test:
      - alertname: ApisixEc2Warning
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, name: orders, reason: RequestsFailing }
            exp_annotations:
              summary: orders has the condition RequestsFailing. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#requestsfailing

  - name: a failing deploy is reported early, and only once
    interval: 1m
    input_series:
      - { series: 'apisix_ec2_condition{name="orders",reason="Degraded",severity="warning"}', values: 1x20 }
      - { series: 'apisix_ec2_condition{reason="HookAbandoned",severity="info"}', values: 1x15 }
    alert_rule_test:
      - { alertname: ApisixEc2DeployFailing, eval_time: 1m }
      - alertname: ApisixEc2DeployFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, name: orders, reason: Degraded }
            exp_annotations:
              summary: orders has the condition Degraded. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#degraded
          - exp_labels: { severity: warning, reason: HookAbandoned }
            exp_annotations:
              summary: The controller has the condition HookAbandoned. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#hookabandoned
      - { alertname: ApisixEc2Warning, eval_time: 15m }

  - name: an operator's order is reported only once it seems forgotten
    interval: 1m
    input_series:
      - { series: 'apisix_ec2_condition{name="orders",reason="Frozen",severity="warning"}', values: 1x70 }
      - { series: 'apisix_ec2_condition{reason="ZoneEvacuated",severity="info"}', values: 1x730 }
    alert_rule_test:
      - { alertname: ApisixEc2Warning, eval_time: 30m }
      - { alertname: ApisixEc2LeftFrozen, eval_time: 30m }
      - alertname: ApisixEc2LeftFrozen
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: warning, name: orders, reason: Frozen }
            exp_annotations:
              summary: orders has the condition Frozen. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#frozen
      - { alertname: ApisixEc2LeftEvacuated, eval_time: 11h }
      - alertname: ApisixEc2LeftEvacuated
        eval_time: 721m
        exp_alerts:
          - exp_labels: { severity: warning, reason: ZoneEvacuated }
            exp_annotations:
              summary: The controller has the condition ZoneEvacuated. Run apisix-ec2 status.
              runbook: docs/reference/conditions.md#zoneevacuated

  - name: a refused file is reported here only for a standby, since the leader has a condition for it
    interval: 1m
    input_series:
      - { series: 'apisix_ec2_leader{instance="a"}', values: 1x10 }
      - { series: 'apisix_ec2_leader{instance="b"}', values: 0x10 }
      - { series: 'apisix_ec2_last_reload_successful{instance="a"}', values: 0x10 }
      - { series: 'apisix_ec2_last_reload_successful{instance="b"}', values: 0x10 }
    alert_rule_test:
      - alertname: ApisixEc2ReloadRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: A standby refused its file, and a restart would fail. Run apisix-ec2 validate.
              runbook: docs/reference/conditions.md#configrefused
