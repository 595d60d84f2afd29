name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml || { echo "Cargo.toml is not at $version"; exit 1; }
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_OUTPUT"

  # Each architecture builds on its own hardware, since Rust under emulation is very slow.
  image:
    needs: names
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.registry }}/valkey-tls-operator:${{ needs.names.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
      - name: The image prints each CRD
        run: |
          for crd in crds/*.yaml; do
            docker run --rm "$IMAGE" crd "$(basename "$crd" .valkey.io.yaml)" | cmp - "$crd"
          done
      - env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$IMAGE"

  plugin:
    needs: names
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-26}
          - {target: aarch64-apple-darwin, runner: macos-26}
    runs-on: ${{ matrix.runner }}
    env:
      TRIPLE: ${{ matrix.target }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95 --profile minimal --target "$TRIPLE"
          cargo +1.95 build --locked --release --target "$TRIPLE" --bin kubectl-valkey
          tar -czf "kubectl-valkey-$VERSION-$TRIPLE.tar.gz" LICENSE -C "target/$TRIPLE/release" kubectl-valkey
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.target }}
          path: kubectl-valkey-*.tar.gz

  publish:
    needs: [names, image, plugin]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ needs.names.outputs.registry }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: hack/packaging/go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: hack/package "$REGISTRY/valkey-tls-operator" dist
      - uses: actions/download-artifact@v4
        with:
          pattern: plugin-*
          merge-multiple: true
          path: dist
      - name: Push the image, the chart and the OLM bundle
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          image=$REGISTRY/valkey-tls-operator:$VERSION
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          hack/with-tools helm -- helm push "dist/valkey-tls-operator-$VERSION.tgz" "oci://$REGISTRY/charts"
          docker build --tag "$REGISTRY/valkey-tls-operator-bundle:$VERSION" dist/bundle
          docker push "$REGISTRY/valkey-tls-operator-bundle:$VERSION"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd dist
          sha256sum -- *.yaml *.tgz *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.yaml ./*.tgz ./*.tar.gz SHA256SUMS
