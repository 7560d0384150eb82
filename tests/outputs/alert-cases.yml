# For `promtool test rules`: a healthy node is quiet, and each alert of docs/alerts.yml can fire.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="tilewatch", instance="good"}', values: 1+0x30 }
      - { series: 'up{job="tilewatch", instance="bad"}', values: 0+0x30 }
      - { series: 'tilewatch_camera_online{node="good"}', values: 1+0x30 }
      - { series: 'tilewatch_camera_online{node="bad"}', values: 0+0x30 }
      - { series: 'tilewatch_healthy{node="good"}', values: 1+0x30 }
      - { series: 'tilewatch_healthy{node="bad"}', values: 0+0x30 }
      - { series: 'tilewatch_journal_up{node="good"}', values: 1+0x30 }
      - { series: 'tilewatch_journal_up{node="bad"}', values: 0+0x30 }
      - { series: 'tilewatch_event_open{node="good", kind="motion"}', values: 1+0x30 }
      - { series: 'tilewatch_event_open{node="bad", kind="covered"}', values: 1+0x30 }
      - { series: 'tilewatch_frames_total{node="good"}', values: 0+900x30 }
      - { series: 'tilewatch_frames_total{node="bad"}', values: 0+900x30 }
      - { series: 'tilewatch_dropped_frames_total{node="good"}', values: 0+1x30 }
      - { series: 'tilewatch_dropped_frames_total{node="bad"}', values: 0+200x30 }
      - { series: 'tilewatch_undelivered_records{node="good"}', values: 0+0x28 3 3 }
      - { series: 'tilewatch_undelivered_records{node="bad"}', values: 1+1x30 }
      - { series: 'tilewatch_lost_records_total{node="good"}', values: 5+0x30 }
      - { series: 'tilewatch_lost_records_total{node="bad"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count by (alertname, node, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="NodeDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="NodeUnhealthy", node="bad"}', value: 1 }
          - { labels: '{alertname="CameraOffline", node="bad"}', value: 1 }
          - { labels: '{alertname="CameraImpaired", node="bad"}', value: 1 }
          - { labels: '{alertname="FramesDropped", node="bad"}', value: 1 }
          - { labels: '{alertname="JournalFailing", node="bad"}', value: 1 }
          - { labels: '{alertname="RecordsWaiting", node="bad"}', value: 1 }
          - { labels: '{alertname="RecordsLost", node="bad"}', value: 1 }
