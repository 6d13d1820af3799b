name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: rust:1.100-bookworm
      # The end-to-end tests run kubelets, whose storage cannot be on the container's overlay.
      options: --privileged --volume /mnt:/tmp
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  image:
    if: github.ref_type == 'tag'
    needs: test
    permissions:
      packages: write
      contents: read
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
      - run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build --tag "$image" .
          docker push "$image"
          docker build --target binary --output binary .
          tar -C binary -czf "coppice-linux-$ARCH.tar.gz" coppice
      - uses: actions/upload-artifact@v7
        with:
          name: binary-${{ matrix.arch }}
          path: coppice-linux-*.tar.gz

  release:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      packages: write
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with: {path: dist, merge-multiple: true}
      - run: |
          repository=ghcr.io/${GITHUB_REPOSITORY,,}
          version=${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$repository:$version" "$repository:$version"-{amd64,arm64}

          sed -i "s|repository: coppice|repository: $repository|" charts/coppice/values.yaml
          helm package charts/coppice --version "$version" --app-version "$version" --destination dist
          helm push "dist/coppice-$version.tgz" "oci://$repository/charts"

          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* SHA256SUMS --notes-file CHANGELOG.md
