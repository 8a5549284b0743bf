import { expect as standalone } from 'expect'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { matchers } from '../../src/matchers/standalone.ts'
import { findHeadCommit } from '../../src/revision/git.ts'
import { read, readJson, root, scratch, unusedPath } from '../support/files.ts'
import { git } from '../support/repository.ts'
import { failure, oneLine, resultOf, times } from '../support/results.ts'

standalone.extend(matchers)
beforeEach(() => {
  standalone.setState({ snapshotState: undefined })
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
})

const QUIET = { machineWait: 0.04, otherLoad: 0.02 }
const BUSY = { machineWait: 0.95, otherLoad: 0.75 }

async function historyOf(rates, load = QUIET) {
  const file = unusedPath()
  const match = (tokPerSec, now = load, options = {}, call = {}) =>
    standalone(resultOf(times(5, { tokPerSec, ...call }), { setup: { hardware: 'box', ...now } })).toMatchPerfBaseline({
      file,
      name: 'speed',
      metrics: ['tokPerSec', 'promptTokens'],
      ...options,
    })
  for (const rate of rates) await match(rate)
  return { file, match, stored: () => readJson(file).histories[0] }
}

const STEADY = [50, 50.5, 49.5, 50, 50.2]

describe('on a much busier machine', () => {
  test('a timing is inconclusive, says why, and is not appended', async () => {
    const { file, match } = await historyOf(STEADY)
    const before = read(file)
    await match(20, BUSY)
    await match(50, BUSY)
    const message = oneLine(await failure(match(20, BUSY, { inconclusive: 'fail' })))
    expect(message).toContain('tok/s 50.0 → 20.0 (-60.0%): inconclusive, the machine was much busier')
    expect(message).toContain('95% of the time (usually 4%), and other programs used 75% of the CPU (usually 2%)')
    expect(read(file)).toBe(before)
  })

  test('a count is still judged', async () => {
    const { match } = await historyOf(STEADY)
    expect(await failure(match(20, BUSY, {}, { promptTokens: 200 }))).toContain('prompt tokens 20 → 200')
  })

  test('a history of counts alone still grows', async () => {
    const { match, stored } = await historyOf(STEADY)
    await match(20, BUSY, { metrics: ['promptTokens'] })
    expect(stored().runs).toHaveLength(6)
  })

  test('an update starts a new history, against which that load is usual', async () => {
    const { match, stored } = await historyOf(STEADY)
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await match(50, BUSY)
    expect(stored().runs).toMatchObject([BUSY])
  })
})

test.each([
  ["the server's own threads wait for each other", QUIET, { machineWait: 0.99, otherLoad: 0.02 }],
  ['they do so beside a neighbour that was always there', { ...QUIET, otherLoad: 0.5 }, { ...BUSY, otherLoad: 0.5 }],
  ['other programs ran on spare cores', QUIET, { machineWait: 0.05, otherLoad: 0.5 }],
  ['the machine was always this busy', BUSY, { machineWait: 0.99, otherLoad: 0.77 }],
  ['the history has no readings', {}, BUSY],
  ['the run has no reading', QUIET, {}],
])('a slowdown fails when %s', async (_when, before, now) => {
  const { match } = await historyOf(STEADY, before)
  expect(await failure(match(20, now))).toContain('regressed')
})

describe('slow creep', () => {
  const slide = (length, factor) => Array.from({ length }, (_, i) => 50 * factor ** i)

  test('fails, though each run is within its limit, until it is accepted', async () => {
    const { match, stored } = await historyOf([50, 47.5, 48.2, 44.8, 44.2, 42.3])
    expect(oneLine(await failure(match(42.6)))).toContain(
      "tok/s 48.2 → 42.6 (-11.6%): regressed slowly, from the history's first 3 runs to the latest 3",
    )
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await match(42.6)
    expect(stored().runs).toHaveLength(1)
  })

  test('fails when it takes longer than the 20 runs that set the limit', async () => {
    const rates = slide(50, 0.997)
    const { match, stored } = await historyOf(rates.slice(0, 30))
    expect([stored().start.length, stored().start[0].values.tokPerSec, stored().runs.length]).toEqual([5, 50, 20])
    const playRest = async () => {
      for (const rate of rates.slice(30)) await match(rate)
    }
    expect(await failure(playRest())).toContain('regressed slowly')
    await match(49)
  })

  test('is not found in a speed-up, on a machine that drifts widely, or when the load rose as much', async () => {
    await historyOf(slide(10, 1.04))
    await historyOf([60, 50, 62, 52, 40, 49, 38, 47])
    await historyOf([50, 52, 51, 53, 50, 62, 75, 80, 72, 60, 52, 45, 41, 40, 39, 40, 38, 39])
    const { match } = await historyOf([])
    for (const [i, rate] of slide(8, 0.965).entries())
      await match(rate, { machineWait: 0.9, otherLoad: 1 - 0.5 * 0.965 ** i })
  })
})

test('a stored run has the commit that was checked out, if there is one', async () => {
  const { stored } = await historyOf([50])
  const head = await findHeadCommit(root)
  expect(stored().runs[0].commit).toBe(head)

  const cwd = scratch()
  git(cwd, 'init', '-q')
  expect(await findHeadCommit(cwd)).toBeUndefined()
  git(cwd, 'commit', '-q', '--allow-empty', '-m', 'First')
  expect(await findHeadCommit(cwd)).toBe(git(cwd, 'rev-parse', 'HEAD'))
})
