# Injects gpushim into an unmodified image, which keeps its own entrypoint.
# The init container's image is the one that config/Dockerfile builds with its default BASE.
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  restartPolicy: Never
  volumes:
    - name: gpushim
      emptyDir: {}
  initContainers:
    - name: copy-gpushim
      image: registry.example.com/gpushim:latest
      command: ["cp", "-R", "/opt/gpushim/bin", "/opt/gpushim/lib", "/gpushim/"]
      volumeMounts:
        - name: gpushim
          mountPath: /gpushim
  containers:
    - name: train
      image: registry.example.com/your-image:latest
      # If you give a command anyway, start it with "/gpushim/bin/gpushim", "run", "--". That checks
      # the settings first, and keeps an LD_PRELOAD of the image's; then leave out
      # LD_PRELOAD here.
      env:
        - name: LD_PRELOAD
          value: /gpushim/lib/libgpushim.so
        - name: GPUSHIM_LIMIT
          value: 6G
        # The limit is for all of the container's processes together.
        - name: GPUSHIM_GROUP
          value: pod
        # The volume can be written to even where the root file system cannot.
        - name: GPUSHIM_RUNTIME_DIR
          value: /gpushim/runtime
        # For `kubectl logs`.
        - name: GPUSHIM_LOG
          value: stderr
      resources:
        limits:
          nvidia.com/gpu: 1
      volumeMounts:
        - name: gpushim
          mountPath: /gpushim
