import { asAmount, asObject, asText, isObject, type JsonObject, parseJson } from '../../support/json.ts'
import type { Redact } from '../decode.ts'
import type { Wanted } from '../fake-answers/answer-constraints.ts'
import { fitSchema } from '../fake-answers/fit-schema.ts'
import { standInPieces } from './stand-in.ts'

/** Where an answer repeats the request. Ollama's `context` is the prompt and the answer in token ids. */
const ECHOES = /^(context|prompt(_token_ids|_logprobs)?|instructions|input|tools|__verbose|request_sha256)$/
/** Further forms of the answer's text, and the app's own labels. */
const PRIVATE = /^(tokens|token_ids|logprobs(Result)?|metadata|user|safety_identifier|prompt_cache_key|error)$/

/** The paths of an answer's own fields. Deeper ones may be the model's, as in a tool's arguments. */
const OF_THE_ANSWER = /^$|\/(response|choices\/\d+)$/
/** Where a rerank repeats what it ranked. */
const RANKED = /^(documents?|text|query)$/

const ARGUMENTS = /^(arguments|partial_json|args|input)$/

interface Keeping {
  /** Where the text is kept: takes the keys out of it. */
  text: Redact | undefined
  /** Its lists of numbers are vectors, on which retrieval depends. In generated output they are token ids. */
  isScoring: boolean
  fields: readonly string[]
  wanted: Wanted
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

/** Takes the private parts out of an answer's frames. A text may be spread over many, so it is replaced at the end. */
export class Scrubber {
  #keep: Keeping
  #texts = new Map<string, Piece[]>()
  /** The schema of the tool that was named last. */
  #toolSchema: unknown

  constructor(keep: Keeping) {
    this.#keep = keep
  }

  /** `path` tells one text from the others, in whichever frame its pieces are. */
  clean(value: unknown, path = ''): unknown {
    if (typeof value === 'string') return this.#keep.text?.(value) ?? standInPieces([value])[0]
    if (!Array.isArray(value)) return isObject(value) ? this.#cleanObject(value, path) : value
    return value
      .filter((item) => this.#keep.isScoring || this.#keep.text || typeof item !== 'number')
      .map((item, i) => this.clean(item, `${path}/${asAmount(asObject(item).index) ?? i}`))
  }

  #cleanObject(holder: JsonObject, path: string): JsonObject {
    const { text: keepsText, isScoring, fields, wanted } = this.#keep
    const own = path || JSON.stringify([holder.type, holder.index, holder.output_index])
    const isTool = wanted.tools.has(asText(holder.name) ?? '')
    if (asText(holder.name)) this.#toolSchema = wanted.tools.get(String(holder.name))
    const kept: JsonObject = Object.create(null)
    for (const [key, value] of Object.entries(holder)) {
      const isInput = key === 'input' && (isToolCall(holder) || path.endsWith('/custom'))
      const areArguments =
        isInput || (key !== 'input' && ARGUMENTS.test(key)) || (key === 'delta' && /arguments/.test(own))
      const isEcho =
        ECHOES.test(key) && !isInput && !/\/(usage|cost)/.test(path) && (!keepsText || OF_THE_ANSWER.test(path))
      if (isEcho || (!keepsText && PRIVATE.test(key))) kept[key] = emptyLike(value)
      // The Responses API echoes the request's output schema under `text`.
      else if (key === 'text' && isObject(value) && 'format' in value && OF_THE_ANSWER.test(path))
        kept[key] = { ...value, format: { type: asObject(value.format).type } }
      else if (keepsText && isScoring && RANKED.test(key)) kept[key] = standInStrings(value)
      else if (keepsText) kept[key] = this.clean(value, `${own}/${key}`)
      else if (areArguments && isObject(value)) kept[key] = this.#standInArguments(value, key)
      else if (typeof value !== 'string') kept[key] = this.clean(value, `${own}/${key}`)
      else if (fields.includes(key) || (key === 'name' && isTool)) kept[key] = value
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

  /** Fills in the texts of all that has been cleaned. */
  finish(): void {
    const areWhole = (pieces: Piece[]) => pieces.every(({ text }) => !text || isObject(parseJson(text)))
    // Some servers send each tool call whole, and give them all one index.
    const texts = [...this.#texts.values()].flatMap((pieces) =>
      areWhole(pieces) ? pieces.map((piece) => [piece]) : [pieces],
    )
    for (const pieces of texts) {
      const standIns = standInPieces(
        pieces.map(({ text }) => text),
        pieces[0]?.schema,
      )
      for (const [i, { put }] of pieces.entries()) put(standIns[i] ?? '')
    }
  }
}
