# Two images. The default one serves and probes. `--target probe` only probes, and is far quicker to pull.

# Any Debian-based image whose python3 is 3.11 or later and has the venv module.
ARG BASE=docker.io/library/python:3.13-slim
# This machine, for builders that do not set BUILDPLATFORM: older buildah, and Docker without BuildKit.
ARG NATIVE=linux/amd64


FROM ${BASE} AS bundle
# The probe's image has no package database, so its SBOM comes from here.
ARG BUILDKIT_SBOM_SCAN_STAGE=true
# For the launcher and the loader hook. No compiler reaches either image.
RUN command -v cc || { apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev; }
WORKDIR /src
COPY webhook/__init__.py webhook/
COPY webhook/probe webhook/probe
# The kit is what --deliver-to copies. The probe's image is the same files again, as hard links.
# NVIDIA's toolkit picks its library folder by /etc/debian_version, then refreshes the loader's cache.
RUN python3 -m webhook.probe.inline.bundle /kit \
 && cp -al /kit /bundle \
 && mkdir -p /bundle/etc/ld.so.conf.d /bundle/usr/share/gpu-admission \
 && mv /kit /bundle/usr/share/gpu-admission/ \
 && cp /etc/debian_version /etc/ld.so.conf /bundle/etc/ \
 && /sbin/ldconfig -r /bundle


FROM scratch AS probe
COPY --from=bundle /bundle /
# CDI mounts the driver where the host keeps it, and Debian's loader does not search /usr/lib64.
# GKE mounts it in the second folder.
ENV PATH=/usr/bin LD_LIBRARY_PATH=/usr/lib64:/usr/local/nvidia/lib64
USER 65532:65532
ENTRYPOINT ["python", "-m", "webhook.probe"]


# This comes before `tools`, whose --platform older buildah also applies to every later base.
FROM ${BASE} AS runtime
# A read-only root cannot cache bytecode, and the official base ships its standard library without any.
RUN python3 -m compileall -q -x '/(site-packages|tests?)/' \
      "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"


# pip runs on the builder's own architecture, since it takes minutes under emulation. Bytecode is the same on all.
FROM --platform=${BUILDPLATFORM:-$NATIVE} ${BASE} AS tools
WORKDIR /src
COPY requirements-build.txt ./
# The second environment is empty. It gives the packages the paths that they will have in the image.
RUN python3 -m venv /opt/build \
 && /opt/build/bin/pip install --no-cache-dir --require-hashes --only-binary :all: \
      --requirement requirements-build.txt \
 && python3 -m venv --without-pip /opt/gpu-admission


FROM tools AS dependencies
ARG TARGETARCH
COPY requirements.txt ./
# For another machine, pip must be told every wheel tag that the base's glibc can run.
RUN case "$TARGETARCH" in amd64) machine=x86_64 ;; arm64) machine=aarch64 ;; *) machine=$(uname -m) ;; esac \
 && glibc=$(getconf GNU_LIBC_VERSION) \
 && /opt/build/bin/pip install --no-cache-dir --require-hashes --only-binary :all: --requirement requirements.txt \
      $(seq -f "--platform=manylinux_2_%g_$machine" "${glibc##*.}" -1 17) "--platform=manylinux2014_$machine" \
      --target /opt/gpu-admission/lib/python3*/site-packages


FROM tools AS package
COPY . ./
RUN /opt/build/bin/hatchling build --target wheel \
 && /opt/build/bin/pip --python /opt/gpu-admission/bin/python install --no-cache-dir --no-index --no-deps \
      --root /staged dist/*.whl


FROM runtime AS webhook
COPY --from=dependencies /opt/gpu-admission /opt/gpu-admission
# Fails if the builder has mixed up the architectures.
RUN /opt/gpu-admission/bin/python -c 'import orjson'
ENV PATH=/opt/gpu-admission/bin:/usr/local/bin:/usr/bin:/bin LD_LIBRARY_PATH=/usr/lib64:/usr/local/nvidia/lib64
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["gpu-admission"]
CMD ["serve"]
COPY --from=bundle /bundle/usr/share/gpu-admission /usr/share/gpu-admission
COPY --from=package /staged /
