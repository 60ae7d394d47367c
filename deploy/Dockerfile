# The image for executor and driver pods. Scripts and their packages travel to it, so one image serves every job.
#
#   npm pack --pack-destination deploy
#   docker build -t registry.example.com/hibana:0.1.0 deploy
FROM oven/bun:1.5.0-slim
WORKDIR /opt/hibana
COPY hibana-*.tgz hibana.tgz
RUN echo '{}' > package.json && bun add --no-cache ./hibana.tgz
# Pods have a read-only root, with a volume at /tmp.
ENV HOME=/tmp
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["bun", "/opt/hibana/node_modules/hibana/packages/exports/cli.js"]
