# Our list would replace a desktop image's `all`, and take `display` from it.
rules: [driver-capabilities]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - {name: x11, image: desktop, env: [{name: DISPLAY, value: ':0'}], resources: {limits: {nvidia.com/gpu: 1}}}
      - {name: wayland, image: desktop, env: [{name: WAYLAND_DISPLAY, value: wayland-0}], resources: {limits: {nvidia.com/gpu: 1}}}
      - {name: socket, image: desktop, volumeMounts: [{name: x, mountPath: /tmp/.X11-unix}], resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: capabilities-display
  severity: info
  pointer: /spec/containers/0
  message: container "x11" uses a display, which our list could take from it; left NVIDIA_DRIVER_CAPABILITIES alone
- code: capabilities-display
  severity: info
  pointer: /spec/containers/1
  message: container "wayland" uses a display, which our list could take from it; left NVIDIA_DRIVER_CAPABILITIES alone
- code: capabilities-display
  severity: info
  pointer: /spec/containers/2
  message: container "socket" uses a display, which our list could take from it; left NVIDIA_DRIVER_CAPABILITIES alone
denied: false
changes: []
