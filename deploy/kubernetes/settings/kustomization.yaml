# What every workload shares. Keys and passwords go in the Secret named nextpick.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

images:
  - name: nextpick
    newName: nextpick
    newTag: cpu
  # For the replicas, which need no training libraries. The image above would do too.
  - name: nextpick-serve
    newName: nextpick
    newTag: serve

configMapGenerator:
  - name: nextpick
    literals:
      - NEXTPICK_STORE=s3://my-bucket/nextpick
      - AWS_DEFAULT_REGION=us-east-1
      # The root file system is read-only. /tmp is a volume.
      - NEXTPICK_CACHE_DIR=/tmp/nextpick
