import { asAmount, asObject, type JsonObject, shortHash } from '../../support/json.ts'
import type { Answer, Output } from '../answer.ts'
import { frameText } from '../frames.ts'
import type { WireCall } from '../wire-call.ts'

export interface ScriptedOutput extends Output {
  /** The text is a piece of this call's arguments. */
  tool?: { id: string; name: string }
}

/** An answer for the fake daemon to send, in no dialect yet. Times count from when the call gets a server slot. */
export interface Script extends Answer {
  outputs: ScriptedOutput[]
  endMs: number
  /** Ollama's final frame, to be sent unchanged. */
  final?: JsonObject
}

/** The request that a script answers. */
export interface FakeRequest extends WireCall {
  model: string
  /** When it was received, in ISO 8601. */
  createdAt: string
}

/** A script in one dialect, both as the frames of a stream and as an unstreamed body. */
export interface EncodedAnswer {
  opening: string
  /** What is sent at the time of each output. */
  chunks: string[]
  closing: string
  whole: JsonObject
}

/** Consecutive outputs of one kind: reasoning, text, or one tool call. */
export interface Block extends Pick<ScriptedOutput, 'text' | 'reasoning' | 'tool'> {
  pieces: string[]
}

export function listBlocks({ outputs }: Script): Block[] {
  const blocks: Block[] = []
  for (const { text, reasoning, tool } of outputs) {
    const last = blocks.at(-1)
    if (last?.reasoning === reasoning && last.tool?.id === tool?.id) last.pieces.push(text)
    else blocks.push({ text: '', reasoning, tool, pieces: [text] })
  }
  return blocks.map((block) => ({ ...block, text: block.pieces.join('') }))
}

/** Adds `opening` before the first chunk and `closing` after the last. */
export const enclose = (opening: string, chunks: string[], closing: string): string[] =>
  chunks.map((chunk, i) => (i === 0 ? opening : '') + chunk + (i === chunks.length - 1 ? closing : ''))

/** Sends `chunk` at the time of the block's last piece, for APIs that do not stream tool calls. */
export const atItsEnd = ({ pieces }: Block, chunk: string): string[] =>
  pieces.map((_piece, i) => (i === pieces.length - 1 ? chunk : ''))

export const joinText = ({ outputs }: Script, reasoning = false): string =>
  outputs.flatMap((output) => (output.reasoning === reasoning && !output.tool ? output.text : [])).join('')

/** OpenAI's limit on `n`. */
const MOST_CHOICES = 128

/** The indexes of the answers that a request asks for. The fake gives them all the same text. */
export function listChoices({ body }: FakeRequest): number[] {
  const asked = asAmount(body.n ?? asObject(body.generationConfig).candidateCount) ?? 1
  return [...Array(Math.min(Math.floor(asked) || 1, MOST_CHOICES)).keys()]
}

export function countAllChoices(script: Script, asking: FakeRequest): Script {
  const ofAll = (tokens: number | null) => tokens && tokens * listChoices(asking).length
  return { ...script, outputTokens: ofAll(script.outputTokens), reasoningTokens: ofAll(script.reasoningTokens) }
}

export const callsTools = ({ outputs }: Script): boolean => outputs.some(({ tool }) => tool)

export const wasCut = ({ finishReason }: Script): boolean => /length|max_|incomplete/i.test(finishReason ?? '')

/** The id differs for each answer in a conversation, because an agent may store its messages by id. */
export const makeId = (prefix: string, { body }: FakeRequest): string => `${prefix}fake${shortHash(body)}`

export const unixTime = ({ createdAt }: FakeRequest): number => Math.floor(Date.parse(createdAt) / 1000)

export const dataEvent = (frame: JsonObject): string => frameText('sse', JSON.stringify(frame))

/** An SSE event whose name is also the `type` field of its data. */
export const typedEvent = (type: string, frame: JsonObject): string =>
  frameText('sse', JSON.stringify({ type, ...frame }), type)

export const typedError = (message: string, type: string): JsonObject => ({ type: 'error', error: { type, message } })
