name: matrix

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency: matrix

jobs:
  discover:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: ./noxw -s discover
      - uses: actions/upload-artifact@v4
        with:
          name: data
          path: |
            core/flinkenv_core/facts/releases.toml
            matrix/flinkenv_matrix/model/data/*.toml

  cells:
    needs: discover
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    env:
      FLINKENV_CACHE_MAX_GB: "8"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/download-artifact@v4
        with:
          name: data
      # results/ holds the published cells, so only new and changed ones run.
      - run: ./noxw -s matrix -- --shard ${{ matrix.shard }}/${{ strategy.job-total }}
      - name: Keep the files that this shard changed
        if: always()
        run: |
          mkdir shard
          git ls-files --modified --others --exclude-standard results | xargs -r cp -t shard
          touch shard/done
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard

  publish:
    needs: [discover, cells]
    # A shard that met a network fault still has verdicts worth keeping.
    if: ${{ !cancelled() && needs.discover.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
      pages: write
    environment: github-pages
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/download-artifact@v4
        with:
          name: data
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - run: ./noxw -s publish -- "$RUNNER_TEMP"/shards/*
      # They hold the new results against the fault table, the generated files and the page.
      - run: ./noxw -s tests -- -m "not flink and not docker" tests/core tests/matrix tests/cli
        env:
          CI: "true"
      - name: Refuse to withdraw a recommendation unattended
        run: git diff --exit-code --name-only --diff-filter=D -- constraints
      - run: ./noxw -s site
      - name: Commit the table
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add README.md constraints docs matrix results
          git diff --cached --quiet || git commit -m "Publish new cells"
          git push
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - uses: actions/deploy-pages@v4
