import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect as standalone } from 'expect'
import { beforeEach, expect, test, vi } from 'vitest'
import { matchers } from '../../src/matchers/standalone.ts'
import { data, read, readJson, root, scratchFile, unusedPath } from '../support/files.ts'
import { script } from '../support/process.ts'
import { failure, resultOf, times } from '../support/results.ts'

standalone.extend(matchers)
// `expect` shares its state with Vitest's, and would take on this run's snapshot mode: none in CI, all with -u.
beforeEach(() => standalone.setState({ snapshotState: undefined }))

const run = (call = {}, setup = {}) => resultOf(times(5, call), { setup: { hardware: 'box', ...setup } })

function baseline(options = {}) {
  const file = unusedPath()
  const match = (result, more = {}) =>
    standalone(result).toMatchPerfBaseline({ file, name: 'speed', ...options, ...more })
  const append = async (rates) => {
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
    for (const tokPerSec of rates) await match(run({ tokPerSec }))
    vi.unstubAllEnvs()
  }
  return { file, match, append, runs: () => readJson(file).histories[0].runs }
}

test('is written on the first run, and then left alone', async () => {
  const { file, match } = baseline()
  await match(run())
  const written = read(file)
  await match(run({ tokPerSec: 51 }))
  expect(read(file)).toBe(written)
})

test('is not written in CI, where a missing one fails with the way to record it', async () => {
  const { file, match } = baseline()
  vi.stubEnv('CI', 'true')
  expect(await failure(match(run()))).toContain('INFERENCE_BUDGET_UPDATE=append')
  expect(existsSync(file)).toBe(false)
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
  await match(run())
  expect(existsSync(file)).toBe(true)
})

test('a short history leaves timings inconclusive, unless the machine is steady', async () => {
  const { match } = baseline()
  await match(run())
  await match(run({ tokPerSec: 25 }))
  expect(await failure(match(run({ tokPerSec: 25 }), { inconclusive: 'fail' }))).toContain('1 of the 5 runs')
  expect(await failure(match(run({ tokPerSec: 45 }), { steady: true }))).toContain(
    'tok/s 50.0 → 45.0 (-10.0%): regressed',
  )
})

test('timings are judged against the variation between earlier runs', async () => {
  const [quiet, noisy] = [baseline(), baseline()]
  await quiet.append([50, 50.5, 49.5, 50, 50.2])
  await noisy.append([50, 60, 42, 55, 45])
  await noisy.match(run({ tokPerSec: 42 }))
  expect(await failure(quiet.match(run({ tokPerSec: 42 })))).toContain('regressed')
})

test('counts are compared directly, and a changed digest is named', async () => {
  const { match } = baseline()
  await match(run({}, { digest: 'aaaa' }))
  const message = await failure(match(run({ promptTokens: 200 }, { digest: 'bbbb' })))
  expect(message).toContain('prompt tokens 20 → 200')
  expect(message).toContain('digest aaaa → bbbb')
})

test('other machines and other sources are never compared', async () => {
  const { match } = baseline({ steady: true })
  await match(run())
  vi.stubEnv('CI', 'true')
  expect(await failure(match(run({}, { hardware: 'laptop' })))).toMatch(/no baseline.*"box" \(live\)/s)
  expect(await failure(match(run({ exchange: { fake: 'paced' } }), { machine: 'box' }))).toContain('no baseline')
})

test('a history keeps its last 20 runs, and an update starts it again', async () => {
  const { match, append, runs } = baseline()
  await append(times(22, 50))
  expect(runs()).toHaveLength(20)
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
  await match(run({ tokPerSec: 10 }))
  expect(runs().map(({ values }) => values.tokPerSec)).toEqual([10])
})

test('never passes on missing data, or negated', async () => {
  const { match, file } = baseline()
  await match(run())
  expect(await failure(match(run({ tokens: 1 })))).toContain('tok/s cannot be judged')
  expect(await failure(() => standalone(run()).not.toMatchPerfBaseline({ file }))).toContain('cannot be used with .not')
})

test.each([
  ['<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> main\n', 'line 1 has an unresolved merge conflict'],
  ['{"formatVersion": 1, "kind": "baseline", "histories": [', 'cut short'],
  ['{"formatVersion": 99}', 'Upgrade the package'],
  ['{"formatVersion": 1, "kind": "baseline", "histories": [{}]}', 'damaged baseline'],
])('a bad file is named and left untouched, even by an update (%#)', async (content, message) => {
  const file = scratchFile(content)
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
  const said = await failure(baseline({ file }).match(run()))
  expect([said.includes(file), read(file)]).toEqual([true, content])
  expect(said).toContain(message)
})

test('processes that write at once lose no entry', async () => {
  const file = unusedPath()
  const writer = (id) =>
    script(`const { matchers } = await import(${JSON.stringify(join(root, 'dist/matchers.mjs'))})
      const result = lib.resultFrom(${JSON.stringify(data('five-finals.jsonl'))})
      await Promise.all([1, 2, 3, 4].map((n) => matchers.toMatchPerfBaseline.call({}, result, { file: ${JSON.stringify(file)}, name: '${id}-' + n })))`)
      .done
  await Promise.all(['a', 'b', 'c'].map(writer))
  expect(readJson(file).histories).toHaveLength(12)
})

test('an answer may be as long as the longest stored one, but a prompt may not', async () => {
  const { match } = baseline()
  await match(resultOf([...times(4, {}), { tokens: 80, promptTokens: 40 }], { setup: { hardware: 'box' } }))
  await match(run({ tokens: 80 }))
  expect(await failure(match(run({ tokens: 81 })))).toContain('output tokens 40 → 81')
  expect(await failure(match(run({ promptTokens: 40 })))).toContain('prompt tokens 20 → 40')
})

test('outside a runner it needs a file', async () => {
  expect(await failure(standalone(run()).toMatchPerfBaseline({ name: 'speed' }))).toContain('pass "file" and "name"')
})
