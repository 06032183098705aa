# Run "npm ci" first: it builds dist/, which is the same for every architecture.
# Any base will do that has Node 20.19 or later on its PATH or in /nodejs/bin.
ARG BASE_IMAGE
# Dependabot does not expand ARG, so the default is a stage. A build that sets BASE_IMAGE does not pull it.
FROM gcr.io/distroless/nodejs26-debian13:latest AS default-base
# The fallback is here and not in ARG, because Buildah 1.28 would otherwise skip the stage even when it is needed.
FROM ${BASE_IMAGE:-default-base}

LABEL org.opencontainers.image.title=webhook-certgen \
      org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin:/nodejs/bin:${PATH}:/usr/bin:/bin

COPY --chmod=755 bin /opt/webhook-certgen/bin
COPY --chmod=755 dist /opt/webhook-certgen/dist
COPY --chmod=755 LICENSE scripts/image-setup.cjs /opt/webhook-certgen/
USER 0
RUN ["node", "/opt/webhook-certgen/image-setup.cjs"]

# A number, so that runAsNonRoot can be checked. Any other works too.
USER 65532:65532
ENTRYPOINT ["/kube-webhook-certgen"]
CMD []
