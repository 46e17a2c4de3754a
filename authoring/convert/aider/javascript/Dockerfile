FROM docker.io/library/node:20-bookworm-slim
ENV PATH=/node_modules/.bin:$PATH
# Node looks for packages in every folder above a project.
RUN mkdir /tmp/packages && cd /tmp/packages \
 && npm install --no-audit --no-fund --ignore-scripts jest@29.7.0 jest-junit@16 @babel/core@7 \
      @exercism/babel-preset-javascript@0.2.1 core-js@3.37.1 \
 && mv node_modules / \
 && rm -r /tmp/packages ~/.npm
