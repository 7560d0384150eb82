groups:
  - name: tilewatch
    rules:
      - alert: NodeDown
        expr: up{job="tilewatch"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: CameraOffline
        expr: tilewatch_camera_online == 0
        for: 2m
        annotations:
          summary: "{{ $labels.node }}: {{ $labels.camera }} gives no frames"
      - alert: CameraImpaired
        expr: tilewatch_event_open{kind=~"covered|blurred|moved|frozen"} == 1
        for: 5m
        annotations:
          summary: "{{ $labels.node }}: {{ $labels.camera }} is {{ $labels.kind }}"
      - alert: FramesDropped
        expr: rate(tilewatch_dropped_frames_total[5m]) > 0.05 * rate(tilewatch_frames_total[5m])
        for: 10m
        annotations:
          summary: "{{ $labels.node }} cannot keep up with {{ $labels.camera }}"
      - alert: JournalFailing
        expr: tilewatch_journal_up == 0
        for: 2m
        annotations:
          summary: "{{ $labels.node }} cannot write its journal"
      - alert: RecordsWaiting
        expr: tilewatch_undelivered_records > 0
        for: 10m
        annotations:
          summary: "{{ $labels.node }}: {{ $value }} records wait for {{ $labels.destination }}"
      - alert: RecordsLost
        expr: increase(tilewatch_lost_records_total[1h]) > 0 or increase(tilewatch_refused_records_total[1h]) > 0
        annotations:
          summary: "{{ $labels.node }} gave up records for {{ $labels.destination }}"
      - alert: NodeUnhealthy
        expr: tilewatch_healthy == 0
        for: 15m
        annotations:
          summary: "{{ $labels.node }} has a problem; its /healthz says which"
