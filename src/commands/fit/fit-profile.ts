import * as v from 'valibot'
import { Session } from '../../engine/session.ts'
import { watchMachine } from '../../meters/machine-load.ts'
import { Caller } from '../../request/caller.ts'
import { type BenchmarkOptions, benchmarkEntries } from '../../request/options.ts'
import { makePlan, type Plan } from '../../request/plan.ts'
import { type FittedProfile, timePrompt } from '../../result/server-pace.ts'
import { PROFILE_VERSION } from '../../store/profile.ts'
import { isoNow } from '../../support/clock.ts'
import { withoutUndefined } from '../../support/json.ts'
import { onlyOptions, strict, validate, wholeNumber } from '../../support/validate.ts'
import { checkFit, warnOfFit } from './check.ts'
import { estimatePace, estimateTokens, round } from './estimate.ts'
import { Prober } from './prober.ts'
import { isHit, surveyCache, surveyDepths, surveySlots, surveyTokens } from './survey.ts'

export const FIT_OPTIONS = [
  ...(['model', 'provider', 'url', 'apiKey', 'headers', 'proxy', 'tls', 'contextLength', 'body'] as const),
  ...(['timeoutMs', 'hardware', 'lock', 'signal', 'onProgress'] as const),
]

export interface FitOptions extends Pick<BenchmarkOptions, (typeof FIT_OPTIONS)[number]> {
  /** The longest prompt to measure, in tokens. @default 2,200, and up to 8,450 on a fast server */
  maxPromptTokens?: number
}

const schema = strict({
  ...Object.fromEntries(FIT_OPTIONS.map((option) => [option, benchmarkEntries[option]])),
  maxPromptTokens: v.optional(wholeNumber(100)),
})

/** An estimate for the progress line. The actual number of calls depends on the server. */
const USUAL_CALLS = 80

function check(options: FitOptions): Plan & Pick<FitOptions, 'maxPromptTokens'> {
  const { maxPromptTokens, ...access } = validate(schema, options, 'fitProfile()')
  const plan = makePlan({ ...access, prompt: 'Hi', promptCache: 'allow', source: 'live' }, 'fitProfile()')
  return { ...plan, maxPromptTokens }
}

async function fit(session: Session, plan: ReturnType<typeof check>): Promise<FittedProfile> {
  const caller = await Caller.connect(session, plan)
  await session.locks.takeServers(caller.endpoint.lockName)
  const measuredAt = isoNow()
  let calls = 0
  const prober = new Prober(caller, () =>
    session.progress.report('measuring', ++calls, Math.max(USUAL_CALLS, calls + 1)),
  )
  const readLoad = watchMachine()
  const bytesPerToken = await surveyTokens(prober)
  const { server, serverVersion, digest, quantization, contextLength, hardware } = {
    ...caller.setup(),
    ...(await caller.server.identity()),
  }

  const depths = await surveyDepths(prober, bytesPerToken, contextLength ?? Infinity, plan.maxPromptTokens)
  const cached = depths.filter(
    ({ cold: [first], repeated }) =>
      first && repeated.filter((again) => isHit(again, first)).length > repeated.length / 2,
  )
  const prefixCache = cached.at(-1) === depths.at(-1)
  const groups = depths.flatMap(({ cold, repeated, longer, long }) => [cold, repeated, longer, long])
  const pace = estimatePace(groups, estimateTokens(prober.all), prefixCache)
  const telling = cached.find((depth) => depth !== depths[0]) ?? cached[0]
  const cachedPrompts = prefixCache && telling ? await surveyCache(prober, telling.bytes) : undefined
  const error = await checkFit(prober, pace, bytesPerToken)
  // The load is read before the concurrent calls, which make work wait on any machine.
  const load = readLoad([caller.endpoint.origin])
  const { slots, sharing, streams } = await surveySlots(prober, pace)

  const cold = caller.server.residency?.unload && (await caller.unload().then(() => prober.ask({})))
  const loadMs = cold ? round(Math.max(0, cold.ttftMs - timePrompt(pace, cold.promptTokens, 0))) : 0
  const promptTokens = Math.max(...prober.all.map((one) => one.promptTokens))
  const identity = { server, serverVersion, digest, quantization, contextLength, hardware: plan.hardware ?? hardware }
  const checked = withoutUndefined({
    error,
    machineWait: load?.machineWait ?? undefined,
    warnings: warnOfFit(error, load),
  })
  return withoutUndefined({
    formatVersion: PROFILE_VERSION,
    kind: 'profile',
    ...pace,
    cachedPrompts,
    loadMs,
    slots,
    sharing,
    fit: {
      provider: plan.provider,
      model: plan.model,
      ...identity,
      measuredAt,
      calls,
      promptTokens,
      streams,
      ...checked,
    },
  })
}

/**
 * Measures a server, and returns a profile with which the fake daemon imitates its speed. It unloads the model once.
 *
 * @example const daemon = await fakeDaemon({ profile: await fitProfile({ model: 'qwen2.5:7b' }) })
 */
export function fitProfile(...args: [options: FitOptions]): Promise<FittedProfile> {
  return Session.start('fitProfile', () => check(onlyOptions('fitProfile()', args)), fit)
}
