// The gate on real Ollama while another process loads the CPU. Needs `ollama` on PATH.
// Name parts to run only those: same, changes, cpu, baseline, routes.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect } from 'expect'
import { benchmark, compare } from '../dist/index.mjs'
import { matchers } from '../dist/matchers.mjs'
import { HISTORY_LENGTH } from '../src/verdict/baselines/history.ts'
import { LONG_SYSTEM, makeModels, startOllama, writeWeights } from '../test/live/daemons.ts'
import { startNeighbour } from './neighbour.ts'
import { machine, median, table, verdict } from './support.ts'

expect.extend(matchers)

const WIDTH = 512
const ASK = { model: 'tiny', prompt: 'hello', maxTokens: 8 }
const ON_CPU = { metrics: ['serverCpuMs'], maxPairs: 40 }
const ROUTES = ['ollama', 'openai', 'openai-responses', 'anthropic']

const percent = (share) => `${(share * 100).toFixed(1)}%`

async function repeat(times, trial) {
  const outcomes = []
  while (outcomes.length < times) outcomes.push(await trial())
  return outcomes
}

/** The row of `times` comparisons, of which all should fail if the head is changed, and else none. */
async function races(what, times, head, settings) {
  const all = await repeat(times, () => compare({ ...ASK, url: ollama.url, base: {}, head, ...settings }))
  const failed = all.filter((comparison) => !matchers.toHaveNoRegression.call({}, comparison).pass).length
  const metric = settings ? 'serverCpuMs' : 'latencyMs'
  const typical = (read) => median(all.map(read))
  const facts = [
    `${failed} of ${times} failed, after ${typical(({ pairs }) => pairs)} pairs`,
    `${metric} ${percent(typical(({ metrics }) => metrics[metric].change))}`,
    `spread ${percent(typical(({ base }) => base.stats[metric].spread))}`,
    all[0].explanation,
  ]
  return [what, facts.filter(Boolean).join('; '), verdict(failed === (Object.keys(head).length > 0 ? times : 0))]
}

async function holdToBaseline(model) {
  const result = await benchmark({ ...ASK, url: ollama.url, model, serverCpu: true })
  const cpuMs = result.stats.serverCpuMs?.min
  try {
    await expect(result).toMatchPerfBaseline({ file: join(folder, 'cpu.json'), name: 'cpu', metrics: ON_CPU.metrics })
    return { cpuMs, fails: false }
  } catch (error) {
    if (!String(error).includes('regressed')) throw error
    return { cpuMs, fails: true }
  }
}

/** The row of some runs against the baseline. */
function tally(what, runs, isMet) {
  const failed = runs.filter(({ fails }) => fails).length
  const cpuMs = median(runs.map((run) => run.cpuMs)).toFixed(0)
  return [what, `${failed} of ${runs.length} failed; ${cpuMs} ms a call`, verdict(isMet(failed / runs.length))]
}

async function underLoad(measure) {
  const neighbour = startNeighbour()
  return measure().finally(() => neighbour.kill())
}

const PARTS = {
  same: () => underLoad(async () => [await races('identical', 2, {})]),

  changes: () =>
    underLoad(async () => [
      await races('9 layers against 8', 3, { model: 'layers-9' }),
      await races('16 layers', 1, { model: 'larger' }),
      await races('a longer system prompt', 1, { system: LONG_SYSTEM.slice(0, 120) }),
    ]),

  cpu: () =>
    underLoad(async () => [
      await races('CPU time, 40 pairs: identical', 10, {}, ON_CPU),
      await races('CPU time, 40 pairs: 9 layers', 10, { model: 'layers-9' }, ON_CPU),
    ]),

  baseline: () =>
    underLoad(async () => {
      process.env.INFERENCE_BUDGET_UPDATE = 'append'
      const history = await repeat(HISTORY_LENGTH, () => holdToBaseline('tiny'))
      delete process.env.INFERENCE_BUDGET_UPDATE
      const turns = await repeat(20, async () => [await holdToBaseline('tiny'), await holdToBaseline('layers-13')])
      const [same, slower] = [0, 1].map((side) => turns.map((turn) => turn[side]))
      return [
        tally('CPU baseline: as its history grew', history, (share) => share <= 0.05),
        tally('CPU baseline: identical', same, (share) => share <= 0.05),
        tally('CPU baseline: 13 layers', slower, (share) => share >= 0.95),
      ]
    }),

  /** With no neighbour. The routes take turns, so that a drift meets them all. */
  async routes() {
    const rates = ROUTES.map(() => [])
    await repeat(15, async () => {
      for (const [i, provider] of ROUTES.entries()) {
        const ask = { ...ASK, url: ollama.url, provider, model: 'thinker', maxTokens: 64, runs: 1 }
        rates[i].push((await benchmark(ask)).samples[0].tokPerSec)
      }
    })
    const medians = rates.map(median)
    const apart = Math.max(...medians) / Math.min(...medians) - 1
    const each = ROUTES.map((route, i) => `${route} ${medians[i].toFixed(1)}`).join(', ')
    return [["a thinking model's tok/s", `${each}: ${percent(apart)} apart`, verdict(apart <= 0.1)]]
  },
}

const asked = process.argv.slice(2)
const unknown = asked.find((name) => !(name in PARTS))
if (unknown) throw new Error(`There is no part "${unknown}". Choose from ${Object.keys(PARTS).join(', ')}.`)

machine()
const folder = mkdtempSync(join(tmpdir(), 'budget-bench-'))
makeModels(folder, WIDTH)
const ollama = await startOllama(folder)
try {
  for (const layers of [9, 13]) {
    writeWeights(folder, `layers-${layers}`, layers, WIDTH)
    ollama.create(`layers-${layers}`, `layers-${layers}`)
  }
  for (const name of asked.length > 0 ? asked : Object.keys(PARTS))
    table(`On real Ollama: ${name}`, [['what', 'measured', ''], ...(await PARTS[name]())])
} finally {
  await ollama.stop()
  rmSync(folder, { recursive: true })
}
