FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY admin-client admin-client
COPY plugin plugin
COPY scripts/build-page.ts scripts/
RUN npm run build && chmod +x dist/plugin/cli/main.js && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json ./
# The gateway's half, so that a gateway image can take it with COPY --from.
COPY plugin/lua plugin/lua
RUN ln -s /app/dist/plugin/cli/main.js /usr/local/bin/apisix-ec2
# The image's `node` user, by number, which is what Kubernetes needs for runAsNonRoot.
USER 1000:1000
EXPOSE 9280
ENTRYPOINT ["apisix-ec2"]
CMD ["run"]
