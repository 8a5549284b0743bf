import type { Answer } from '../protocol/answer.ts'
import { decode } from '../protocol/decode.ts'
import type { Exchange } from '../protocol/exchange.ts'
import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import type { ServerIdentity } from '../providers/provider.ts'
import { asPath, locate } from '../store/files/json-values.ts'
import { importCalls } from '../store/import.ts'
import { measuredCalls, readRecording } from '../store/recording.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import { currentScope } from '../test-scope/bridge.ts'
import type { CheckedFault } from './fault-options.ts'
import type { CheckedFake, Reply } from './options.ts'

/** A recorded or imported call that the fake daemon can serve again. */
export interface SavedCall {
  model: string | null
  /** Absent for a recorded call that failed. */
  answer?: Answer
  final?: JsonObject
  exchange?: Exchange
}

export interface FakeModel extends Partial<Omit<ServerIdentity, 'server'>> {
  name: string
}

/** The options after their files have been read. It is plain data, so it can be sent to a worker thread. */
export interface FakeConfig {
  savedCalls: SavedCall[]
  profile: CheckedFake['profile']
  replies: readonly Reply[]
  /** The installed models. When the list is empty, the daemon accepts any model name. */
  models: FakeModel[]
  conditions: NonNullable<CheckedFake['conditions']>
  speed: number
  faults: readonly CheckedFault[]
}

function fromFinals(finals: unknown, caller: string): Pick<FakeConfig, 'savedCalls' | 'models'> {
  const { values, name } = locate(finals, `${caller}: "finals"`)
  const savedCalls = importCalls(values, name).flatMap((call) =>
    call.answer ? { model: call.answer.model, answer: call.answer, final: call.final } : [],
  )
  return { savedCalls, models: savedCalls.flatMap(({ model }) => (model ? { name: model } : [])) }
}

/** Lengthens placeholder chunks whose size was not recorded, so that they have enough bytes for their tokens. */
function withRoomForTokens(exchange: Exchange): Exchange {
  const { outputs = [], outputTokens, reasoningTokens } = decode(exchange).answer ?? {}
  const each = Math.ceil(((outputTokens ?? 0) - (reasoningTokens ?? 0)) / Math.max(1, outputs.length))
  if (each <= 2) return exchange
  const sized = JSON.stringify('x '.repeat(Math.min(each, 1000)))
  return { ...exchange, reads: exchange.reads.map(([atMs, text]) => [atMs, text.replaceAll('"x "', sized)]) }
}

function fromRecording(recording: unknown, caller: string): Pick<FakeConfig, 'savedCalls' | 'models'> {
  const path = asPath(recording) ?? fail(`${caller}: "recording" must be the path of a file.`)
  currentScope()?.markUsed(path)
  const { tracks } = readRecording(path)
  const savedCalls = tracks.flatMap((track) =>
    measuredCalls(track).map(({ failure, request, ...call }) => {
      const exchange = call.unsized ? withRoomForTokens(call.exchange) : call.exchange
      const model = typeof request?.model === 'string' ? request.model : track.setup.model
      return { model, answer: failure ? undefined : decode(exchange).answer, exchange }
    }),
  )
  if (savedCalls.length === 0) fail(`${caller}: the recording holds no measured call. Record it again.`)
  const models = savedCalls.flatMap(({ model }) => {
    const { digest, quantization, contextLength, gpuShare, serverVersion } =
      tracks.find(({ setup }) => setup.model === model)?.setup ?? {}
    return model ? { name: model, digest, quantization, contextLength, gpuShare, serverVersion } : []
  })
  return { savedCalls, models }
}

export function loadFakeConfig(
  { finals, recording, profile, model, replies = [], speed = 1, faults = [], conditions = {} }: CheckedFake,
  caller: string,
): FakeConfig {
  const { savedCalls, models } = profile
    ? { savedCalls: [], models: [] }
    : finals === undefined
      ? fromRecording(recording, caller)
      : fromFinals(finals, caller)
  const distinct = [...new Map(models.map((entry) => [canonicalModel(entry.name), entry])).values()]
  const named = model && {
    ...(distinct.find(({ name }) => isSameModel(name, model)) ?? distinct[0]),
    name: model,
  }
  // The JSON round trip removes anything that cannot be sent to a worker thread, such as functions.
  const plainReplies = replies.map(({ when, ...answer }) => ({ ...JSON.parse(JSON.stringify(answer)), when }))
  return { savedCalls, profile, replies: plainReplies, models: named ? [named] : distinct, conditions, speed, faults }
}
