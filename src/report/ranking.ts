// The sentences and tables of a ranking's report.

import {
  formatBare,
  formatBytes,
  formatChange,
  formatMetric,
  formatShare,
  listed,
  NOT_MEASURED,
} from '../result/format.ts'
import { type CallMetric, METRICS } from '../result/metrics/metrics.ts'
import { listRankings, type Ranked, type Ranking, type RankingRow, type RankingSweep } from '../result/ranking.ts'
import { listResults } from '../result/subject.ts'
import { clip, count, plain } from '../support/text.ts'
import { onOneClock } from '../verdict/comparisons/pairs.ts'
import { type TextTable, withoutEmptyColumns } from './tables.ts'

const shortName = ({ name }: RankingRow) => plain(clip(name, 24))

const listBehind = ({ rows }: Ranking) => rows.filter(({ standing }) => standing === 'behind')

const namesWith = ({ rows }: Ranking, wanted: RankingRow['standing']) =>
  rows.flatMap(({ name, standing }) => (standing === wanted ? name : []))

/** Such as "19% slower". */
function describeGap({ by }: Ranking, rows: RankingRow[]): string {
  if (rows.some(({ ratio }) => ratio === null)) return 'behind'
  const gaps = rows.map(({ ratio }) => Math.abs((ratio ?? 1) - 1)).sort((a, b) => a - b)
  const ends = new Set([gaps[0], gaps.at(-1)].map((gap) => formatShare(gap ?? null, -1)))
  return `${[...ends].join(' to ')} ${METRICS[by].nature === 'speed' ? 'slower' : 'worse'}`
}

/** Such as "A is the fastest", or "A and B tie as the best in TTFT". */
function describeBest({ by, best }: Ranking, rows: RankingRow[]): string {
  const title = by === 'tokPerSec' || by === 'totalTokPerSec' ? 'the fastest' : `the best in ${METRICS[by].label}`
  const limit = rows.some(({ standing }) => standing === 'over-budget') ? ' within the budget' : ''
  const verb = rows.some(({ standing }) => standing === 'undecided') ? 'cannot be told apart as' : 'tie as'
  return `${listed(best)} ${best.length > 1 ? verb : 'is'} ${title}${limit}`
}

function describeRanking(ranking: Ranking): string {
  const { by, best, rows, rounds } = ranking
  const [leader] = rows
  if (rows.some(({ result }) => result.conditions.partial)) return 'There is no winner: the ranking was interrupted.'
  const unmeasured = listed(namesWith(ranking, 'unmeasured'))
  if (unmeasured) return `There is no winner: ${METRICS[by].label} is missing for ${unmeasured}.`
  if (leader?.standing === 'failed') return 'There is no winner: every variant failed.'
  if (leader?.standing !== 'leader') return 'There is no winner: no variant meets the budget.'
  if (best.length === 0)
    return `There is no winner: ${count(rounds, 'round')} cannot decide it. Raise maxTimeMs or runs.`
  const gaps = listBehind(ranking)
    .slice(0, 2)
    .map((row) => `${row.name} ${row.reason ? 'has some much worse calls' : `is ${describeGap(ranking, [row])}`}`)
  const failed = namesWith(ranking, 'failed')
  const others = listed([...gaps, ...(failed.length > 0 ? [`${listed(failed)} failed`] : [])])
  const figure = `${best.length > 1 ? 'about ' : ''}${formatMetric(by, leader.value)}${by === 'totalTokPerSec' ? ' in total' : ''}`
  return `${describeBest(ranking, rows)}, at ${figure}.${others && ` ${others}.`}`
}

/** Such as "context length". */
const inWords = (option: string) => option.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)

export const describeValue = ({ option, values, rankings }: RankingSweep, index: number): string =>
  plain(`With ${inWords(option)} ${values[index]}: ${describeRanking(rankings[index] as Ranking)}`)

function describeSweep({ option, values, rankings }: RankingSweep): string {
  const [first] = rankings
  const winners = rankings.map(({ best }) => listed(best.toSorted()) || 'none')
  if (!first?.best.length || new Set(winners).size > 1)
    return `The winner by ${inWords(option)}: ${winners.map((names, i) => `${names} at ${values[i]}`).join('; ')}.`
  const next = rankings.flatMap((ranking) => listBehind(ranking).slice(0, 1))
  const [name, ...others] = new Set(next.map((row) => row.name))
  const hasGap = next.length === rankings.length && next.every(({ reason }) => !reason)
  const gap = hasGap ? ` ${others.length > 0 ? 'The next' : name} is ${describeGap(first, next)}.` : ''
  const allRows = rankings.flatMap(({ rows }) => rows)
  return `${describeBest(first, allRows)} at every ${inWords(option)}${option.endsWith('s') ? ' value' : ''}.${gap}`
}

/** Says which variant wins, and by how much. */
export const describeWinner = (ranked: Ranked): string =>
  plain('rankings' in ranked ? describeSweep(ranked) : describeRanking(ranked))

export const rankingTitle = (ranked: Ranked): string =>
  `Ranked by ${listed([...new Set(listRankings(ranked).map(({ by }) => METRICS[by].label))])}`

const describeStanding = ({ best }: Ranking, { name, standing }: RankingRow) =>
  standing !== 'leader' ? standing.replace('-', ' ') : best.includes(name) ? 'best' : 'leads'

export function rankingTable(ranking: Ranking): TextTable {
  const { by, rows } = ranking
  const speed: CallMetric = rows.some(({ result }) => result.stats.tokPerSec) ? 'tokPerSec' : 'latencyMs'
  const others = [speed, 'ttftMs' as const].filter((metric) => metric !== by)
  const labels = [by, ...others].map((metric) => METRICS[metric].label)
  const results = rows.map(({ result }) => result)
  const lines = rows.map((row) => {
    const { stats, conditions } = row.result
    return [
      shortName(row),
      formatBare(by, row.value),
      ...others.map((metric) => formatBare(metric, stats[onOneClock(metric, results)]?.median ?? null)),
      conditions.memoryBytes ? formatBytes(conditions.memoryBytes) : NOT_MEASURED,
      formatMetric('costUsd', stats.costUsd?.mean ?? null),
      describeStanding(ranking, row),
    ]
  })
  return withoutEmptyColumns([['variant', ...labels, 'memory', 'mean cost', 'result'], ...lines])
}

export function variantsByValues({ option, values, rankings }: RankingSweep): TextTable {
  const cell = (ranking: Ranking, name: string, value: unknown) => {
    const row = ranking.rows.find((one) => one.name === name) as RankingRow
    const place = row.standing === 'behind' && row.ratio ? formatChange(row.ratio - 1) : describeStanding(ranking, row)
    // A server may not use the context length that was asked for.
    const { contextLength } = row.result.conditions
    const context = option === 'contextLength' && contextLength !== value ? `, at ${contextLength ?? 'its own'}` : ''
    return `${formatMetric(ranking.by, row.value)} (${place}${context})`
  }
  return [
    [plain(inWords(option)), ...values.map((value) => plain(clip(String(value), 24)))],
    ...(rankings[0]?.rows ?? []).map((row) => [
      shortName(row),
      ...rankings.map((ranking, i) => cell(ranking, row.name, values[i])),
    ]),
  ]
}

/** One bar for each variant that has a ratio, with its change from the leader in words. */
export const listBars = ({ rows }: Ranking) =>
  rows.flatMap((row, i) => {
    const { ratio, interval, standing } = row
    if (ratio === null) return []
    const range = interval?.map((end) => formatChange(end - 1)).join(' to ') ?? 'too few rounds'
    const isReference = standing === 'leader' || (i === 0 && rows[0]?.standing === 'over-budget' && ratio === 1)
    const text = isReference ? '' : `${formatChange(ratio - 1)} (${range})`
    return { name: shortName(row), standing, ratio, interval: interval ?? ([ratio, ratio] as const), text }
  })

export const barsTitle = ({ by }: Ranking): string =>
  `${METRICS[by].label} relative to the leader; ${METRICS[by].better} is better`

const BAR_CELLS = 24

/** The bars as text. The shaded part of a bar is its interval. */
function barsTable(ranking: Ranking): TextTable {
  const bars = listBars(ranking)
  const cells = (ratio: number) =>
    Math.round((BAR_CELLS * ratio) / Math.max(...bars.map(({ interval }) => interval[1])))
  const draw = ([low, high]: readonly [number, number]) => '█'.repeat(cells(low)).padEnd(cells(high), '░')
  return [
    ['', `${METRICS[ranking.by].label}, ${METRICS[ranking.by].better} is better`, 'change (interval)'],
    ...bars.map(({ name, interval, text }) => [name, draw(interval), text]),
  ]
}

export const standingsTables = (ranking: Ranking): TextTable[] =>
  [rankingTable(ranking), barsTable(ranking)].filter(({ length }) => length > 1)

export function describeMethod(ranked: Ranked): string {
  const rankings = listRankings(ranked)
  const rounds = listed([...new Set(rankings.map((ranking) => ranking.rounds))])
  const clocks = new Set(listResults(ranked).flatMap(({ conditions }) => conditions.timedBy.tokPerSec ?? []))
  const clock = clocks.size > 0 ? `, and tok/s is timed by the ${clocks.has('client') ? 'client' : 'server'}` : ''
  return [
    `Figures are medians over ${rounds} rounds, each in random order. TTFT is the time to the first token${clock}.`,
    'A change is that of the typical round, which cancels drift, so it can differ from the ratio of the medians.',
    `Its range is a confidence interval. Within ${formatShare(rankings[0]?.tolerance ?? null)} of the leader is a tie.`,
  ].join(' ')
}
