import { existsSync, lstatSync, readdirSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect as standalone } from 'expect'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { matchers } from '../../src/matchers/standalone.ts'
import { raceOf } from '../support/apps.ts'
import { data, read, readJson, root, scratch, scratchFile, unusedPath } from '../support/files.ts'
import { script } from '../support/process.ts'
import { failure, oneLine, resultOf, times } from '../support/results.ts'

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

test('the timings of other machines and other sources are never compared', async () => {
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
  ['<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> main\n', 'has merge-conflict markers'],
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

test('processes that write at once lose no entry, whatever their TMPDIR or their way to the file', async () => {
  const file = unusedPath()
  const [linkedFile, linkedFolder] = [unusedPath(), unusedPath('folder')]
  symlinkSync(file, linkedFile)
  symlinkSync(dirname(file), linkedFolder)
  const writer = (path, id) =>
    script(
      `const { matchers } = await import(${JSON.stringify(join(root, 'dist/matchers.mjs'))})
      const result = lib.resultFrom(${JSON.stringify(data('five-finals.jsonl'))})
      for (let n = 0; n < 40; n++) await matchers.toMatchPerfBaseline.call({}, result, { file: ${JSON.stringify(path)}, name: '${id}-' + n })`,
      { env: { TMPDIR: scratch() } },
    ).done
  await Promise.all([file, linkedFile, join(linkedFolder, 'file.json')].map(writer))
  expect(readJson(file).histories).toHaveLength(120)
  expect([lstatSync(linkedFile).isSymbolicLink(), readdirSync(dirname(file))]).toEqual([true, ['file.json']])
})

describe('never goes blind', () => {
  const STEADY = [50, 50.5, 49.5, 50, 50.2]

  test('a run that failed is not appended, so it fails again', async () => {
    const { match, append, runs } = baseline()
    await append(STEADY)
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
    for (const worse of [{ tokPerSec: 5 }, { tokPerSec: 5 }, { promptTokens: 99 }, { promptTokens: 99 }])
      expect(await failure(match(run(worse)))).toContain('regressed')
    expect(runs()).toHaveLength(5)
  })

  test.each([[[5]], [[22]], [[500]], [[5, 6, 20]]])(
    'stray runs of %j tok/s in a history hide no slowdown',
    async (strays) => {
      const { match, append } = baseline({ metrics: ['tokPerSec'] })
      await append([...strays, ...times(20 - strays.length, (i) => STEADY[i % 5])])
      await match(run({ tokPerSec: 49 }))
      expect(await failure(match(run({ tokPerSec: 40 })))).toContain('regressed')
    },
  )

  test('an update keeps a history that still holds', async () => {
    const { match, append, file, runs } = baseline()
    await append(STEADY)
    const healthy = read(file)
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await match(run({ tokPerSec: 49 }))
    expect(read(file)).toBe(healthy)
    await match(run({ promptTokens: 99 }))
    expect(runs().map(({ values }) => values.promptTokens)).toEqual([20, 20, 20, 20, 20, 99])
    vi.unstubAllEnvs()
    await match(run({ promptTokens: 99 }))
    expect(await failure(match(run({ promptTokens: 99, tokPerSec: 0.5 })))).toContain('regressed')
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await match(run({ tokPerSec: 100 }))
    expect(runs()).toHaveLength(1)
  })

  test('prompt tokens hold on another machine and in a replay, for one model, until that machine has its own', async () => {
    const { match, file } = baseline()
    await match(run({ promptTokens: 39 }))
    const written = read(file)
    const onLaptop = (promptTokens, more = {}) => run({ promptTokens, tokPerSec: 5 }, { hardware: 'laptop', ...more })
    const replayed = resultOf(times(5, { promptTokens: 917 }), {
      setup: { hardware: 'box' },
      labels: { source: 'replay' },
    })
    for (const result of [onLaptop(917), replayed])
      expect(oneLine(await failure(match(result)))).toMatch(/prompt tokens 39 → 917.*from "box" \(live\)/)
    expect(read(file)).toBe(written)
    await match(onLaptop(917, { hardware: 'other model', model: 'large' }))
    await match(run({ promptTokens: 917, exchange: { fake: 'paced' } }))
    await match(onLaptop(39))
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await match(onLaptop(917))
    vi.unstubAllEnvs()
    await match(onLaptop(917))
    await match(run({ promptTokens: 39 }))
  })

  test('fewer cache hits are worse, here and in a comparison', async () => {
    const cached = (hits) => ({ promptTokens: 100, final: { prompt_eval_cached_count: hits } })
    const { match } = baseline({ metrics: ['cachedTokens'] })
    await match(run(cached(90)))
    await match(run(cached(99)))
    expect(await failure(match(run(cached(10))))).toContain('regressed')
    const verdictOf = (base, head) =>
      raceOf(...[base, head].map((hits) => resultOf(times(20, cached(hits)))), { metrics: ['cachedTokens'] }).verdict
    expect([verdictOf(90, 10), verdictOf(90, 0), verdictOf(10, 90)]).toEqual(['regressed', 'regressed', 'improved'])
    expect(run(cached(90))).toMeetBudget({ cachedTokens: { p95: { min: 90 } } })
  })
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
