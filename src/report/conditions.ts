import { describeProvider } from '../protocol/provider-names.ts'
import { describeRunFailure, hasSeveralSteps } from '../result/build/run-result.ts'
import { formatBytes, formatMs, formatShare, formatShort } from '../result/format.ts'
import { valuesPerRun } from '../result/metrics/per-run.ts'
import type { BenchmarkResult, Conditions, StepConditions } from '../result/types.ts'
import { median, sum } from '../stats/summary.ts'
import { clip, count, plain } from '../support/text.ts'

type ModelConditions = Conditions | (StepConditions & { servedModel?: undefined })

type Fact = string | false | null | undefined | 0

const known = (facts: Fact[]): string[] => facts.flatMap((fact) => (fact ? plain(clip(fact, 200)) : []))

const contextFact = (length: number) => `${length % 1024 === 0 ? `${length / 1024}k` : length} context`

function modelFact({ model, servedModel, digest }: ModelConditions): string {
  const notes = [servedModel && `served as ${servedModel}`, digest && `digest ${digest.slice(0, 12)}`].filter(Boolean)
  return `${model ?? 'unknown model'}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`
}

function serverFact({ provider, server, serverVersion, url }: ModelConditions): string {
  const { label, isApi } = describeProvider(provider)
  const software = server === 'fake daemon' ? null : server && [server, serverVersion].filter(Boolean).join(' ')
  const viaApi = isApi || server === 'fake daemon' ? `${label} API` : null
  const host = url?.replace(/^\w+:\/\//, '')
  const remote = host && !/^(localhost|127\.|\[::1\])/.test(host) ? ` at ${host}` : ''
  return (software ? `${software}${viaApi ? ` (${viaApi})` : ''}` : (viaApi ?? label)) + remote
}

export function sourceFact({ source, measuredAt, server, twin, pace }: Conditions): string {
  if (source === 'live') return 'live'
  if (source === 'fake') return twin ? `FAKE DAEMON, twin of ${twin}` : 'FAKE DAEMON'
  if (source === 'import') return 'imported'
  const when = measuredAt ? `${measuredAt.slice(0, 16).replace('T', ' ')} UTC` : 'an unknown date'
  const fake = twin ? `a fake twin of ${twin}, ` : 'a fake daemon, '
  return `REPLAY of ${server === 'fake daemon' ? fake : ''}${when}${pace ? ', runs timed anew at its pace' : ''}`
}

function runsFact({ conditions, runs: measured, stats }: BenchmarkResult): string {
  const { mode, runs, concurrency } = conditions
  if (stats.totalTokPerSec) return `${count(runs, 'run')} of ${concurrency} calls at once`
  if (mode === 'cold-then-warm' && runs > 0) return `1 cold and ${count(runs - 1, 'warm run')}`
  const calls =
    measured.length > 0 ? sum(measured.map(({ timeline }) => timeline.length)) / runs : conditions.callsPerRun
  const inputs = new Set(measured.flatMap(({ input }) => input ?? [])).size
  return [
    count(runs, mode === 'warm' || mode === 'cold' ? `${mode} run` : 'run'),
    calls !== null && `of ${formatShort(calls)} call${calls === 1 ? '' : 's'}`,
    inputs > 0 && `on ${count(inputs, 'input')}`,
  ]
    .filter(Boolean)
    .join(' ')
}

function errorsFact({ errors, runs }: BenchmarkResult): string {
  const failed = runs.filter(describeRunFailure).length
  return failed > 0 ? `${count(failed, 'run')} failed` : count(errors.length, 'error')
}

function loadFact({ concurrency, rate, arrivals, callsPerRun }: Conditions): Fact {
  const spacing = arrivals === 'constant' ? ', evenly spaced' : ''
  if (rate) return `${rate} calls/s open loop${spacing}, at most ${concurrency} in flight`
  if (arrivals) return `at the rows' own times, at most ${concurrency} in flight`
  if (callsPerRun !== null) return (concurrency ?? 1) > 1 && `${concurrency} runs at once`
  return concurrency && (concurrency === 1 ? 'single stream' : `${concurrency} streams`)
}

/** Prompt sizes are reported as a range when the largest is more than this many times the smallest. */
const SAME_SIZE_RATIO = 1.25

function promptFact(result: BenchmarkResult): Fact {
  const isPerRun = hasSeveralSteps(result)
  const tokens = isPerRun
    ? (result.stats.runPromptTokens?.median ?? median(valuesPerRun(result, 'promptTokens')))
    : result.conditions.promptTokens
  const { min = 0, max = 0 } = result.stats.promptTokens ?? {}
  if (!isPerRun && max > SAME_SIZE_RATIO * min) return `${min} to ${count(max, 'prompt token')} (median ${tokens})`
  return tokens !== null && count(tokens, 'prompt token') + (isPerRun ? ' a run' : '')
}

const shardFact = ({ shard }: Conditions): Fact =>
  shard &&
  (shard.startsWith('all/') ? `merged from ${count(Number(shard.slice(4)), 'shard')}` : `SHARD ${shard} of that load`)

function cacheFact({ promptCache, cachePrefix, sharedPrefix }: Conditions): Fact {
  if (promptCache !== 'miss') return promptCache && 'cache allowed'
  if (sharedPrefix) return 'cache only within this measurement'
  return cachePrefix ? 'cache defeated by a prefix' : 'cache off'
}

const modelFacts = (conditions: ModelConditions): Fact[] => {
  const { quantization, contextLength, gpuShare, memoryBytes, slots } = conditions
  return [
    modelFact(conditions),
    quantization,
    contextLength && contextFact(contextLength),
    gpuShare !== null && (gpuShare === 0 ? 'CPU only' : `${formatShare(gpuShare)} GPU`),
    memoryBytes && `${formatBytes(memoryBytes)} in memory`,
    serverFact(conditions),
    slots && count(slots, 'slot'),
  ]
}

const samplingFact = ({ temperature, seed }: ModelConditions): Fact =>
  [temperature !== null && `temperature ${temperature}`, seed !== null && `seed ${seed}`].filter(Boolean).join(', ')

const capFact = ({ maxTokens }: ModelConditions): Fact => maxTokens && `at most ${count(maxTokens, 'token')}`

/**
 * The conditions as two lists of phrases: the model and server, then the requests. All reports and messages use these.
 */
export function describeConditions(result: BenchmarkResult, withErrors = true): [what: string[], how: string[]] {
  const { conditions } = result
  return [
    known([
      ...modelFacts(conditions),
      conditions.endpoint,
      conditions.proxy && `through the proxy ${conditions.proxy.replace(/^\w+:\/\//, '')}`,
      conditions.hardware ?? (conditions.server !== 'fake daemon' && 'hardware unknown'),
      sourceFact(conditions),
      conditions.partial && 'PARTIAL (interrupted)',
    ]),
    known([
      runsFact(result) + (withErrors ? `, ${errorsFact(result)}` : ''),
      conditions.workload,
      loadFact(conditions),
      conditions.durationMs && `for ${formatMs(conditions.durationMs)}`,
      shardFact(conditions),
      samplingFact(conditions),
      promptFact(result),
      cacheFact(conditions),
      capFact(conditions),
      conditions.task && `task ${conditions.task}`,
      conditions.priceList && `list prices of ${conditions.priceList}`,
      ...conditions.adjusted,
    ]),
  ]
}

const MOST_STEPS = 12

/** The conditions of each of an app's steps, without those already listed for the whole result. */
export function describeStepConditions(result: BenchmarkResult): { label: string; facts: string[] }[] {
  if (result.steps.length < 2) return []
  const said = describeConditions(result).flat()
  const isFake = result.conditions.server === 'fake daemon'
  return result.steps.slice(0, MOST_STEPS).flatMap(({ step, conditions }) => {
    const own = { ...conditions, server: isFake ? 'fake daemon' : conditions.server }
    const facts = known([...modelFacts(own), samplingFact(own), capFact(own)]).filter(
      (fact) => fact !== step && !said.includes(fact),
    )
    return facts.length > 0 ? { label: plain(clip(step, 24)), facts } : []
  })
}

/** Splits the conditions of several results into those that all of them have and those that differ. */
export function splitConditions(results: BenchmarkResult[]): { common: string[][]; own: string[][] } {
  const all = results.map((result) => describeConditions(result))
  const isCommon = (fact: string) => all.every((lines) => lines.flat().includes(fact))
  return {
    common: (all[0] ?? []).map((facts) => facts.filter(isCommon)).filter(({ length }) => length > 0),
    own: all.map((lines) => lines.flat().filter((fact) => !isCommon(fact))),
  }
}
