import { QUEUED } from '../../protocol/answer.ts'
import { isScoring } from '../../protocol/provider-names.ts'
import { median, summarise } from '../../stats/summary.ts'
import { count } from '../../support/text.ts'
import { shouldBeCold } from '../build/cold.ts'
import { hasSeveralSteps } from '../build/run-result.ts'
import { isOpenLoop } from '../build/totals.ts'
import { type Call, listSpans } from '../call.ts'
import { formatMs, formatShare, formatShort, listRuns } from '../format.ts'
import { cameInBurst, lacksGaps } from '../metrics/values.ts'
import type { Setup } from '../setup.ts'
import { longestChain } from '../timeline.ts'
import type { Conditions, RunResult, Sample } from '../types.ts'
import { describeBacklog } from './backlog.ts'
import { WARNING_CODES, type Warning, type WarningCode } from './codes.ts'
import { listRoutes } from './notices.ts'
import { describeRegimes } from './regimes.ts'

/** The input to the warning rules. */
interface Evidence {
  setup: Setup
  conditions: Conditions
  calls: readonly Call[]
  taken: { call: Call; sample: Sample }[]
  /** The samples that the statistics cover. */
  counted: Sample[]
  runs: RunResult[]
}

const samplesWhere = ({ taken }: Evidence, test: (sample: Sample, call: Call) => unknown) =>
  taken.filter(({ sample, call }) => test(sample, call)).map(({ sample }) => sample)

const FEW_RUNS = 5
export const SHORT_TOKENS = 32
const BUSY = { lagMs: 10, shareOfTtft: 0.05, shareOfCalls: 0.5 }

/**
 * A chat template's opening text comes before our cache prefix, so it is always cached. It can be most of a short
 * prompt.
 */
const PREAMBLE = { mostTokens: 128, mostShare: 0.9, leastAfter: 8 }

function isMostlyCached({ cachedTokens: cached, promptTokens: all }: Sample, hasPrefix: boolean): boolean {
  if (!all || !cached || cached <= all / 2) return false
  const isPreamble =
    cached <= Math.min(PREAMBLE.mostTokens, all - PREAMBLE.leastAfter) && cached < PREAMBLE.mostShare * all
  return !(hasPrefix && isPreamble)
}

const QUEUED_MS = 100

/** The time before the first token that none of the server's phases explains. */
function unexplainedWait(sample: Sample): number | null {
  const { serverTtftMs, evalMs, overheadMs, wallMs, serverTotalMs } = sample
  if (serverTtftMs === null || wallMs === null || (sample.cold && sample.loadMs === null)) return null
  // Sampling and detokenizing are in no phase either. Without a stream they look like waiting, so allow `evalMs` for
  // them.
  const unexplained = (serverTotalMs ?? wallMs) - serverTtftMs - (evalMs ?? 0)
  return Math.min(unexplained, overheadMs ?? unexplained - (evalMs ?? 0))
}

function overlapsItself(calls: readonly Call[]): boolean {
  const spans = listSpans(calls)
  return spans.some(([start], i) => start < (spans[i - 1]?.[1] ?? start) - 5)
}

/** Includes calls that have no sample, such as embeddings. */
const hasParallelCalls = ({ timeline }: RunResult) => longestChain(timeline).length < timeline.length

/** The `queued` warning: a single stream waited behind a call that was not its own. */
function describeQueue(evidence: Evidence): string | false | null {
  const { setup, calls, taken, runs } = evidence
  if (
    setup.concurrency !== 1 ||
    isOpenLoop(setup) ||
    (setup.observed && (overlapsItself(calls) || runs.some(hasParallelCalls)))
  )
    return null
  // For a remote server, treat the shortest wait as the network round trip.
  const exact = setup.loopback || taken.every(({ sample }) => sample.serverTotalMs !== null)
  const floorMs = exact
    ? 0
    : taken.reduce((least, { sample }) => Math.min(least, unexplainedWait(sample) ?? least), Infinity)
  const waited = samplesWhere(
    evidence,
    (sample) => (unexplainedWait(sample) ?? 0) - floorMs > Math.max(QUEUED_MS, (sample.serverTtftMs ?? 0) / 2),
  )
  return (
    waited.length > 0 &&
    `The server kept ${listRuns(waited)} waiting for about ${formatMs(median(waited.map(unexplainedWait)))}, probably behind another client's call. That wait is part of TTFT and latency.`
  )
}

/** One computing thread keeps about one core busy, with a little more for the daemon's own work. */
const MAX_BUSY_CORES = 1.4
/** Measured spreads: 11% for one thread on a busy machine, and 190% for two threads that spin-wait for each other. */
const MAX_CPU_SPREAD = 0.5

/** The `unsteady-cpu` warning: the CPU time does not reflect the work that the calls needed. */
function describeUnsteadyCpu({ counted, conditions, runs }: Evidence): string | false {
  const read = counted.filter(({ serverCpuMs }) => serverCpuMs !== null)
  if (read.length === 0 && !runs.some(({ runServerCpuMs }) => runServerCpuMs)) return false
  if (conditions.gpuShare)
    return "The model is on a GPU, whose work is not in the server's CPU time. Judge it by its times."
  const cores = median(read.map(({ serverCpuMs, wallMs }) => (wallMs ? (serverCpuMs ?? 0) / wallMs : null))) ?? 0
  const alike = read.filter(
    ({ step, outputTokens, cold }) => !cold && step === read[0]?.step && outputTokens === read[0]?.outputTokens,
  )
  const lengths = summarise(alike.map(({ promptTokens }) => promptTokens ?? 0))?.spread ?? 0
  const spread = lengths < 0.1 ? (summarise(alike.map(({ serverCpuMs }) => serverCpuMs ?? 0))?.spread ?? 0) : 0
  const sign =
    cores > MAX_BUSY_CORES
      ? `kept ${formatShort(cores, -1)} cores busy`
      : spread > MAX_CPU_SPREAD && 'used very different CPU times for like calls'
  return (
    sign &&
    `The server ${sign}. Threads spin while they wait for each other, and that is counted as work. Give it one thread: num_thread 1 on Ollama, --threads 1 on llama-server.`
  )
}

function explainReload({ server, steps = [] }: Setup): string {
  if (server === 'llama.cpp')
    return 'llama-server puts an idle model to sleep (--sleep-idle-seconds), and a router unloads one to make room.'
  const asked = steps.map(({ conditions }) => conditions)
  const mixed = asked.find((a) =>
    asked.some((b) => a.model === b.model && a.askedContextLength !== b.askedContextLength),
  )
  return mixed
    ? `The app's calls to ${mixed.model} differ in num_ctx, and each change reloads it. Give them all the same value.`
    : 'Another client, other options or a short keep_alive can evict it.'
}

/** `shards-apart` is raised by `merge`. */
const RULES: Record<Exclude<WarningCode, 'shards-apart'>, (evidence: Evidence) => string | false | null | undefined> = {
  'failed-warm-up': ({ setup: { failedWarmUp } }) =>
    failedWarmUp && `The warm-up failed, so this step meets no budget: ${failedWarmUp}`,

  'app-cached'({ runs }) {
    const hits = runs.filter(({ cached }) => cached)
    return (
      hits.length > 0 &&
      `The app answered ${listRuns(hits)} from its own cache, so the run statistics leave those out. Clear its cache inside the function, or give each run its own input. To measure the hits, pass appCache: 'allow'.`
    )
  },

  saturated: ({ setup, counted }) => isOpenLoop(setup) && describeBacklog(counted),

  // A workload's calls are meant to differ.
  'two-regimes': ({ counted, conditions }) =>
    (conditions.workload ? (['tokPerSec'] as const) : (['latencyMs', 'ttftMs', 'tokPerSec'] as const))
      .map((metric) => describeRegimes(counted, metric, conditions))
      .find(Boolean) ?? null,

  reloaded(evidence) {
    const { mode } = evidence.setup
    const loaded = samplesWhere(evidence, ({ cold, run }) => mode && cold && !shouldBeCold(mode, run))
    return (
      loaded.length > 0 &&
      `The model was loaded during ${listRuns(loaded)}, which should have been warm. ${explainReload(evidence.setup)}`
    )
  },

  'not-cold'(evidence) {
    const warm = samplesWhere(evidence, (sample) => !sample.cold && shouldBeCold(evidence.setup.mode, sample.run))
    return (
      warm.length > 0 &&
      `No load was paid in ${listRuns(warm)}, which should have been cold. Another client may have loaded the model first.`
    )
  },

  queued: describeQueue,

  'client-busy'({ taken }) {
    const held = taken.filter(
      ({ call, sample }) =>
        call.span &&
        call.lagMs > Math.max(BUSY.lagMs, BUSY.shareOfTtft * (sample.clientTtftMs ?? sample.latencyMs ?? 0)),
    )
    return (
      held.length > BUSY.shareOfCalls * taken.length &&
      `The measuring thread was itself held up, by about ${formatMs(median(held.map(({ call }) => call.lagMs)))} in ${count(held.length, 'call')}, so the client's times may be that much off. Lower the load, or free some CPU.`
    )
  },

  'partial-offload': ({ conditions: { gpuShare } }) =>
    gpuShare !== null &&
    gpuShare > 0 &&
    gpuShare < 1 &&
    `Only ${formatShare(gpuShare)} of the model is on the GPU, and the rest slows it down. Try a shorter context or a smaller quantization.`,

  'context-limited'(evidence) {
    const { askedContextLength: asked, contextLength } = evidence.setup
    if (contextLength === null) return null
    if (asked !== null && contextLength < asked)
      return `The context in force is ${contextLength} tokens, not the ${asked} asked for.`
    const over = samplesWhere(
      evidence,
      ({ promptTokens, outputTokens }) => (promptTokens ?? 0) + (outputTokens ?? 0) >= contextLength,
    )
    return (
      over.length > 0 &&
      `Prompt and answer filled the context of ${contextLength} tokens in ${listRuns(over)}, so text may have been dropped. Use a longer context.`
    )
  },

  'prompt-cached'(evidence) {
    if (evidence.setup.sharedPrefix) return null
    const cached = samplesWhere(evidence, (sample) => isMostlyCached(sample, evidence.setup.cachePrefix))
    const remedy =
      evidence.setup.promptCache === 'miss' ? 'The server cached it in spite of' : 'To measure the whole prompt, set'
    return (
      cached.length > 0 &&
      `Most of the prompt came from the cache in ${listRuns(cached)}, which shortens TTFT. ${remedy} promptCache: 'miss'.`
    )
  },

  'buffered-stream'(evidence) {
    if (evidence.conditions.source === 'import') return null
    const burst = samplesWhere(
      evidence,
      (sample, { chunks }) => cameInBurst(sample) || (chunks > 2 && lacksGaps(sample)),
    )
    return (
      burst.length > 0 &&
      `The output came in one burst or a few in ${listRuns(burst)}, so TTFT includes the wait for a flush, and the client rate or ITL is missing. A proxy or the server is buffering the stream; a longer answer may still give a rate.`
    )
  },

  'unstreamed-tokens'(evidence) {
    const hidden = samplesWhere(evidence, ({ rateDoubt }) => rateDoubt === 'unstreamed-tokens')
    return (
      hidden.length > 0 &&
      `The server counted tokens that cannot be placed in the stream in ${listRuns(hidden)}, such as hidden reasoning, so there is no client rate. Judge these calls by their latency.`
    )
  },

  'no-token-counts'(evidence) {
    const uncounted = samplesWhere(
      evidence,
      ({ outputTokens, finishReason }, { place }) =>
        outputTokens === null && finishReason !== 'abandoned' && !place?.edited,
    )
    if (uncounted.some(({ finishReason }) => finishReason === QUEUED))
      return `A request with background: true was only queued in ${listRuns(uncounted)}, so it has no times, tokens or cost. Stream it, or leave that option out.`
    const remedy = evidence.setup.observed
      ? 'Have the app ask for them: stream_options: { include_usage: true } with the openai client, includeUsage: true with the AI SDK.'
      : 'Chunks are not tokens, so nothing is estimated.'
    return (
      uncounted.length > 0 &&
      `The server sent no token counts in ${listRuns(uncounted)}, or ones too low to be true, so there is no ${uncounted.some(({ tokPerSec }) => tokPerSec) ? 'client rate' : 'tok/s'} or cost. ${remedy}`
    )
  },

  'short-output'(evidence) {
    const short = samplesWhere(
      evidence,
      ({ outputTokens, finishReason }, { chunks, span, place }) =>
        (place?.kind ?? 'generation') === 'generation' &&
        !isScoring(evidence.setup.endpoint) &&
        finishReason !== 'abandoned' &&
        finishReason !== QUEUED &&
        ((span && chunks === 0) || (outputTokens ?? SHORT_TOKENS) < SHORT_TOKENS),
    )
    if (short.length === 0) return null
    const fact = `was empty or under ${SHORT_TOKENS} tokens in ${listRuns(short)}, where tok/s reads high.`
    if (!hasSeveralSteps({ samples: evidence.counted })) return `The answer ${fact} Ask for a longer answer.`
    // A classifier is meant to be short.
    const steps = [...new Set(short.map(({ step }) => step))].join(', ')
    return `The answer of ${steps} ${fact} Judge a short step by its latency.`
  },

  'unseen-calls'({ runs }) {
    const routes = runs.flatMap(({ unseen }) => unseen)
    return (
      routes.length > 0 &&
      `Some model calls could not be measured, so the run's sums are unknown: ${listRoutes(routes)}.`
    )
  },

  'late-calls'({ setup: { capture } }) {
    return (
      capture !== undefined &&
      capture.lateRoutes.length > 0 &&
      `Some model calls started more than settleMs (${capture.settleMs} ms) after their run, and are not counted: ${listRoutes(capture.lateRoutes)}. Raise "settleMs" to count them.`
    )
  },

  'outside-fit'({ calls }) {
    const outside = calls.flatMap(({ twin }) => twin?.outside ?? [])
    return (
      outside.length > 0 &&
      `The twin's pace is a guess for ${count(outside.length, 'call')}: ${outside[0]}. Fit a profile that covers such requests.`
    )
  },

  'no-server-cpu': ({ setup: { cpuLack } }) => (cpuLack ? `The server's CPU time was not measured: ${cpuLack}` : null),

  'unsteady-cpu': describeUnsteadyCpu,

  'mixed-calls': ({ setup: { mixed } }) =>
    mixed.length > 0 &&
    `The app's calls differ in ${mixed.join(', ')}, and the statistics pool them. select() keeps one step's or one model's calls.`,

  'few-samples'({ conditions, runs }) {
    const calling = runs.filter(({ timeline }) => timeline.length > 0).length
    const few =
      conditions.runs < FEW_RUNS
        ? count(conditions.runs, 'run')
        : calling > 0 && calling < FEW_RUNS && `${count(calling, 'run')} with a model call`
    return few && `Only ${few}: one slow call can move every statistic. Use at least ${FEW_RUNS}.`
  },
}

/** In the order of `WARNING_CODES`, which puts the likeliest causes of a broken budget first. */
export const findWarnings = (evidence: Evidence): Warning[] =>
  WARNING_CODES.flatMap((code) => {
    const message = code !== 'shards-apart' && RULES[code](evidence)
    return message ? [{ code, message }] : []
  })
