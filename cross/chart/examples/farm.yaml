# Two boards and a server without a GPU. Keep the passwords out of version control, or use `existingSecrets`.

token:
  value: replace-with-openssl-rand-hex-16
serviceMonitor:
  enabled: true

sharedConfig: |
  [mqtt]
  url = "mqtt://homeassistant.example"
  user = "tilewatch"
  password_file = "mqtt-password"

defaults:
  keys: { journal.clips: true, journal.max_size: 8GB }
  secrets: { mqtt-password: replace-me, camera-password: replace-me }
  env: { TZ: Europe/Berlin }
  nodeSelector: { kubernetes.io/arch: arm64 }

groups:
  - name: yard
    config: |
      [[camera]]
      name = "gate"
      source = "rtsp://gate.example/stream1"
      user = "viewer"
      password_file = "camera-password"
      zones.drive = [[0.1, 0.5], [0.6, 0.5], [0.7, 1.0], [0.0, 1.0]]
      rule = [{ kind = "motion", zone = "drive" }]

      [[camera]]
      name = "porch"
      source = "onvif://porch.example"
      user = "viewer"
      password_file = "camera-password"

  - name: barn
    # The name that it had before the cluster, so that Home Assistant keeps its entities.
    node: barn
    nodeSelector: { kubernetes.io/hostname: orin-barn }
    config: |
      [[camera]]
      name = "calving pen"
      source = "rtsp://pen.example/stream2"

  - name: office
    runtimeClassName: ""
    nodeSelector: { kubernetes.io/arch: amd64 }
    keys: { backend: cpu, journal.clips: false }
    config: |
      [[camera]]
      name = "door"
      source = "rtsp://door.example/stream2"
