# Adds gpushim to any image that has glibc 2.17 or later. From the top of the source tree:
#
#     make dist-portable
#     docker build -f config/Dockerfile --build-arg BASE=your-image -t your-image:gpushim build/dist
#     docker run --gpus all -e GPUSHIM_LIMIT=6G your-image:gpushim python train.py

ARG BASE=ubuntu:22.04

# A stage of its own, because BASE may have no tar or no root.
FROM busybox AS unpacked
COPY gpushim-*-glibc2.17.tar.gz /packages/
RUN mkdir -p /opt/gpushim && tar -xzf /packages/gpushim-*-"$(uname -m)"-glibc2.17.tar.gz -C /opt/gpushim --strip-components=1

FROM ${BASE}
COPY --from=unpacked /opt/gpushim /opt/gpushim
ENV PATH=${PATH}:/opt/gpushim/bin

# This replaces the ENTRYPOINT and the CMD of BASE. To keep its entrypoint, add that after "--".
ENTRYPOINT ["gpushim", "run", "--"]
