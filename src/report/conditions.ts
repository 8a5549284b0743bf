import { describeProvider } from '../protocol/provider-names.ts'
import { formatShare, formatShort } from '../result/format.ts'
import type { BenchmarkResult, Conditions } from '../result/types.ts'
import { clip, count, plain } from '../support/text.ts'

type Fact = string | false | null | undefined | 0

const known = (facts: Fact[]): string[] => facts.flatMap((fact) => (fact ? plain(clip(fact, 200)) : []))

const contextOf = (length: number) => `${length % 1024 === 0 ? `${length / 1024}k` : length} context`

function modelFact({ model, servedModel, digest }: Conditions): string {
  const notes = [servedModel && `served as ${servedModel}`, digest && `digest ${digest.slice(0, 12)}`].filter(Boolean)
  return `${model ?? 'unknown model'}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`
}

function serverFact({ provider, server, serverVersion, url }: Conditions): string {
  const { label, isApi } = describeProvider(provider)
  const software = server === 'fake daemon' ? null : server && [server, serverVersion].filter(Boolean).join(' ')
  const viaApi = isApi || server === 'fake daemon' ? `${label} API` : null
  const host = url?.replace(/^\w+:\/\//, '')
  const remote = host && !/^(localhost|127\.|\[::1\])/.test(host) ? ` at ${host}` : ''
  return (software ? `${software}${viaApi ? ` (${viaApi})` : ''}` : (viaApi ?? label)) + remote
}

export function sourceFact({ source, measuredAt, server }: Conditions): string {
  if (source === 'live') return 'live'
  if (source === 'fake') return 'FAKE DAEMON'
  if (source === 'import') return 'imported'
  const when = measuredAt ? `${measuredAt.slice(0, 16).replace('T', ' ')} UTC` : 'an unknown date'
  return `REPLAY of ${server === 'fake daemon' ? 'a fake daemon, ' : ''}${when}`
}

function runsFact({ mode, runs, callsPerRun }: Conditions): string {
  const each = callsPerRun === null ? '' : ` of ${formatShort(callsPerRun)} call${callsPerRun === 1 ? '' : 's'}`
  if (mode === 'cold-then-warm' && runs > 0) return `1 cold and ${count(runs - 1, 'warm run')}`
  return count(runs, mode === 'warm' || mode === 'cold' ? `${mode} run` : 'run') + each
}

function loadFact({ concurrency, rate, callsPerRun }: Conditions): Fact {
  if (rate) return `${rate} calls/s open loop, at most ${concurrency} in flight`
  return callsPerRun === null && concurrency && (concurrency === 1 ? 'single stream' : `${concurrency} streams`)
}

/** The conditions in words: what answered, then how it was asked. Every report and message is built from these. */
export function conditionLines(conditions: Conditions, errors?: number): [what: string[], how: string[]] {
  const { quantization, contextLength, gpuShare, hardware, temperature, seed, promptTokens, promptCache, cachePrefix } =
    conditions
  return [
    known([
      modelFact(conditions),
      quantization,
      contextLength && contextOf(contextLength),
      gpuShare !== null && (gpuShare === 0 ? 'CPU only' : `${formatShare(gpuShare)} GPU`),
      serverFact(conditions),
      hardware ?? (conditions.server !== 'fake daemon' && 'hardware unknown'),
      sourceFact(conditions),
      conditions.partial && 'PARTIAL (interrupted)',
    ]),
    known([
      runsFact(conditions) + (errors === undefined ? '' : `, ${count(errors, 'error')}`),
      loadFact(conditions),
      [temperature !== null && `temperature ${temperature}`, seed !== null && `seed ${seed}`]
        .filter(Boolean)
        .join(', '),
      promptTokens !== null && count(promptTokens, 'prompt token'),
      promptCache &&
        (promptCache === 'allow' ? 'cache allowed' : cachePrefix ? 'cache defeated by a prefix' : 'cache off'),
      conditions.maxTokens && `at most ${count(conditions.maxTokens, 'token')}`,
      conditions.task && `task ${conditions.task}`,
      ...conditions.adjusted,
    ]),
  ]
}

export const describeConditions = ({ conditions, errors }: BenchmarkResult): string[][] =>
  conditionLines(conditions, errors.length)

/** What several results have in common, and what is each one's own. */
export function splitConditions(results: BenchmarkResult[]): { common: string[][]; own: string[][] } {
  const all = results.map(describeConditions)
  const isCommon = (fact: string) => all.every((lines) => lines.flat().includes(fact))
  return {
    common: (all[0] ?? []).map((facts) => facts.filter(isCommon)).filter(({ length }) => length > 0),
    own: all.map((lines) => lines.flat().filter((fact) => !isCommon(fact))),
  }
}
