import { listSecrets, withoutSecrets } from '../protocol/privacy/secrets.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Stats } from '../stats/summary.ts'
import { asObject, type JsonObject } from '../support/json.ts'

const SECRET_OPTIONS = ['apiKey', 'headers', 'tls']

/** Options that apply to one run of the command, and do not belong in a test. */
const COMMAND_OPTIONS = ['signal', 'onProgress', 'source', 'recording', 'keepText', 'lock', 'serverCpu', 'startAt']

/**
 * The budget's margin: three times the spread, and at least 25%, because a machine drifts more over a day than one
 * short measurement shows.
 */
const headroom = ({ spread }: Stats) => 1 + Math.max(0.25, 3 * (spread ?? 0))

function twoDigits(value: number, round: (value: number) => number): number {
  const unit = 10 ** (Math.floor(Math.log10(value)) - 1)
  return Number((round(value / unit) * unit).toPrecision(2))
}

const timeLimit = (time: Stats) => twoDigits(Math.max(time.median * headroom(time), time.median + 20), Math.ceil)

/** A value as JavaScript source, with escapes for characters that a terminal or CI runner would interpret. */
const literal = (value: unknown) =>
  JSON.stringify(value).replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]|#(?=#\w*\[)/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )

function writeWorkload(workload: unknown): string {
  const { kind, path, ...options } = asObject(workload)
  return `${kind}(${[path, Object.keys(options).length > 0 && options].filter(Boolean).map(literal).join(', ')})`
}

/** A test that repeats this measurement, with budgets that it passes with room to spare. */
export function starterTest(
  { stats, conditions }: BenchmarkResult,
  options: JsonObject,
  fake: JsonObject | undefined,
): string | undefined {
  const { tokPerSec, ttftMs, latencyMs } = stats
  const budgets = [
    tokPerSec && `toHaveMedianTokPerSecAbove(${twoDigits(tokPerSec.median / headroom(tokPerSec), Math.floor)})`,
    ttftMs && `toHaveMedianTtftBelow('${timeLimit(ttftMs)}ms')`,
    !ttftMs && latencyMs && `toMeetBudget({ latencyMs: { median: { max: '${timeLimit(latencyMs)}ms' } } })`,
  ].filter(Boolean)
  if (budgets.length === 0) return undefined

  const minimumRuns = conditions.mode === 'cold-then-warm' ? 4 : 3
  const given = {
    ...options,
    url: options.url && conditions.url,
    proxy: typeof options.proxy === 'string' ? conditions.proxy : options.proxy,
    body: options.body && withoutSecrets(asObject(options.body)),
    runs: conditions.runs < minimumRuns ? undefined : options.runs,
  }
  const hasSecrets =
    SECRET_OPTIONS.some((option) => options[option]) ||
    String(options.proxy).includes('@') ||
    listSecrets(asObject(options.body)).length > 0 ||
    conditions.url?.includes('[key]')
  const lines = Object.entries(given)
    .filter(([option, value]) => value !== undefined && ![...SECRET_OPTIONS, ...COMMAND_OPTIONS].includes(option))
    .map(
      ([option, value]) =>
        `    ${option}: ${fake && option === 'url' ? 'daemon.url' : option === 'workload' ? writeWorkload(value) : literal(value)},`,
    )
  const profile = Object.entries(fake ?? {}).map(([field, value]) => `${field}: ${value}`)
  const imports = ['benchmark', fake && 'fakeDaemon', asObject(options.workload).kind].filter(Boolean)
  return [
    `import { ${imports.join(', ')} } from "inference-budget"`,
    'import { expect, test } from "vitest"',
    '',
    'test("the model keeps its speed", async () => {',
    ...(fake ? [`  const profile = { ${profile.join(', ')} }`, '  const daemon = await fakeDaemon({ profile })'] : []),
    '  const result = await benchmark({',
    ...lines,
    ...(hasSecrets ? ['    // Add your keys here, from the environment: they were left out.'] : []),
    '  })',
    ...(fake ? ['  await daemon.close()'] : []),
    ...budgets.map((budget) => `  expect(result).${String(budget).replaceAll("'", '"')}`),
    '})',
  ].join('\n')
}
