import { asAmount, asObject, asText, isObject, type JsonObject, parseJson } from '../../support/json.ts'
import type { Redact } from '../decode.ts'
import type { AnswerConstraints } from '../fake-answers/answer-constraints.ts'
import { fitSchema } from '../fake-answers/fit-schema.ts'
import { standInPieces } from './stand-in.ts'

/** Fields in which an answer repeats the request. Ollama's `context` is the prompt and the answer as token ids. */
const ECHOES =
  /^(context|prompt(_token_ids|_logprobs)?|instructions|system_instruction|response_format|input|tools|__verbose|request(_sha256)?|headers)$/
/** Fields that reveal the answer's text in another form, or hold the app's own labels. */
const PRIVATE = /^(tokens|token_ids|logprobs(Result)?|metadata|labels|user|safety_identifier|prompt_cache_key|error)$/

/** Paths of the objects that the server writes. Deeper objects may be written by the model, like tool arguments. */
const SERVER_OBJECT_PATH = /^$|\/(response|interaction|choices\/\d+)$/
/** Fields in which a rerank answer repeats the texts that it ranked. */
const RANKED = /^(documents?|text|query)$/

const ARGUMENTS = /^(arguments|partial_json|args|input)$/

interface ScrubberOptions {
  /** Set when the recording keeps text: removes keys from that text. */
  text: Redact | undefined
  /**
   * Arrays of numbers are embeddings, which a replay needs. In a generated answer they are token ids, and are removed.
   */
  isScoring: boolean
  fields: readonly string[]
  wanted: AnswerConstraints
}

interface Piece {
  text: string
  schema: unknown
  put(standIn: string): void
}

const isToolCall = (holder: JsonObject) => typeof holder.name === 'string' || /tool|_call/.test(String(holder.type))

/** An empty value that a client's schema still takes. */
const emptyLike = (value: unknown) => (Array.isArray(value) ? [] : null)

const standInStrings = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value), (_key, inner: unknown) =>
    typeof inner === 'string' ? standInPieces([inner])[0] : inner,
  )

/** A streamed answer splits a key over several pieces, so those are redacted as one text and then cut again. */
function redactPieces(pieces: string[], redact: Redact): string[] {
  const redacted = pieces.map(redact)
  const whole = redact(redacted.join(''))
  let start = 0
  return redacted.map(({ length }, i) => {
    start += length
    return whole.slice(start - length, i === pieces.length - 1 ? undefined : start)
  })
}

/**
 * Removes private data from an answer's frames. A text can span many frames, so `finish` replaces the texts at the end.
 */
export class Scrubber {
  #options: ScrubberOptions
  #texts = new Map<string, Piece[]>()
  /** The argument schema of the most recently named tool. */
  #toolSchema: unknown

  constructor(options: ScrubberOptions) {
    this.#options = options
  }

  /** `path` identifies a text across frames, so that its pieces can be joined. */
  clean(value: unknown, path = ''): unknown {
    if (typeof value === 'string') return this.#options.text?.(value) ?? standInPieces([value])[0]
    if (!Array.isArray(value)) return isObject(value) ? this.#cleanObject(value, path) : value
    return value
      .filter((item) => this.#options.isScoring || this.#options.text || typeof item !== 'number')
      .map((item, i) => this.clean(item, `${path}/${asAmount(asObject(item).index) ?? i}`))
  }

  #cleanObject(holder: JsonObject, path: string): JsonObject {
    const { text: keepsText, isScoring, fields, wanted } = this.#options
    const partId = String(holder.type).endsWith('-delta') && holder.id
    const own = path || JSON.stringify([holder.type, holder.index, holder.output_index, partId])
    const name = asText(holder.name ?? holder.toolName)
    const isTool = wanted.tools.has(name ?? '')
    if (name) this.#toolSchema = wanted.tools.get(name)
    // A hosted tool's result is any data, whose field names mean nothing to us.
    const isDescriptive = (key: string) => (/\/result\b/.test(path) ? key === 'type' : fields.includes(key))
    const kept: JsonObject = Object.create(null)
    for (const [key, value] of Object.entries(holder)) {
      const isInput = key === 'input' && (isToolCall(holder) || path.endsWith('/custom'))
      const areArguments =
        isInput || (key !== 'input' && ARGUMENTS.test(key)) || (key === 'delta' && /arguments|tool-input/.test(own))
      const isEcho =
        ECHOES.test(key) && !isInput && !/\/(usage|cost)/.test(path) && (!keepsText || SERVER_OBJECT_PATH.test(path))
      const isCount = typeof value === 'number' ? path.endsWith('/usage') : asObject(value).total_usage
      const isPrivate = !keepsText && PRIVATE.test(key) && !isCount
      // Gemini's interactions may repeat their input as a step.
      if (isEcho || isPrivate || (key === 'content' && holder.type === 'user_input')) kept[key] = emptyLike(value)
      // The Responses API echoes the request's output schema under `text`.
      else if (key === 'text' && isObject(value) && 'format' in value && SERVER_OBJECT_PATH.test(path))
        kept[key] = { ...value, format: { type: asObject(value.format).type } }
      else if (keepsText && isScoring && RANKED.test(key)) kept[key] = standInStrings(value)
      else if (!keepsText && areArguments && isObject(value)) kept[key] = this.#standInArguments(value, key)
      else if (typeof value !== 'string') kept[key] = this.clean(value, `${own}/${key}`)
      else if (!keepsText && (isDescriptive(key) || (/^(name|toolName)$/.test(key) && isTool))) kept[key] = value
      else {
        kept[key] = ''
        const put = (standIn: string) => void Object.assign(kept, { [key]: standIn })
        this.#note(`${own}/${key}`, { text: value, schema: areArguments ? this.#toolSchema : wanted.schema, put })
      }
    }
    return kept
  }

  /** In Anthropic's events, an empty input means that the arguments are still to come. */
  #standInArguments(value: JsonObject, key: string): unknown {
    if (Object.keys(value).length === 0) return {}
    const fitted = asObject(fitSchema(this.#toolSchema, value))
    if (key !== 'input' || Object.keys(fitted).length > 0) return fitted
    return { x: null }
  }

  #note(path: string, piece: Piece): void {
    const pieces = this.#texts.get(path) ?? []
    this.#texts.set(path, pieces)
    pieces.push(piece)
  }

  /** Writes the stand-in texts, or the redacted ones, into every frame that `clean` has returned. */
  finish(): void {
    const { text: redact } = this.#options
    const areWhole = (pieces: Piece[]) => pieces.every(({ text }) => !text || isObject(parseJson(text)))
    // Some servers send each tool call whole, and give them all one index.
    const texts = [...this.#texts.values()].flatMap((pieces) =>
      areWhole(pieces) ? pieces.map((piece) => [piece]) : [pieces],
    )
    for (const pieces of texts) {
      const originals = pieces.map(({ text }) => text)
      const standIns = redact ? redactPieces(originals, redact) : standInPieces(originals, pieces[0]?.schema)
      for (const [i, { put }] of pieces.entries()) put(standIns[i] ?? '')
    }
  }
}
