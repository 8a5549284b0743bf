import { asAmount, asObject, isObject, type JsonObject } from '../support/json.ts'
import { standInPieces } from './stand-in.ts'

/** Echoes of the request, token ids, and what changes on every call for no reason. */
const DROPPED = new Set(
  [
    'context tokens token_ids prompt_token_ids logprobs prompt_logprobs prompt instructions input tools tool_choice',
    'metadata user safety_identifier prompt_cache_key __verbose obfuscation created_at error request_sha256',
  ].flatMap((names) => names.split(' ')),
)

interface Keeping {
  text: boolean
  /** Lists of numbers: vectors, on which retrieval depends; but in generated output, token ids. */
  numbers: boolean
  fields: readonly string[]
}

/** The keys of a tool call's arguments. */
const ARGUMENTS = /^(arguments|partial_json|args|input)$/

const isToolCall = (holder: JsonObject) => typeof holder.name === 'string' || /tool|_call/.test(String(holder.type))

/** In Anthropic's events, an empty input means that the arguments are still to come. */
const standInValue = (value: JsonObject, key: string) =>
  key === 'input' && Object.keys(value).length > 0 ? { x: null } : {}

/** Takes the private parts out of an answer's frames. A text may be spread over many, so it is replaced at the end. */
export class Scrubber {
  #keep: Keeping
  #texts = new Map<string, { areArguments: boolean; pieces: string[]; places: [JsonObject, string][] }>()

  constructor(keep: Keeping) {
    this.#keep = keep
  }

  /** `path` tells one text from the others, in whichever frame its pieces are. */
  clean(value: unknown, path = ''): unknown {
    if (typeof value === 'string') return this.#keep.text ? value : standInPieces([value], false)[0]
    if (!Array.isArray(value)) return isObject(value) ? this.#cleanObject(value, path) : value
    return value
      .filter((item) => this.#keep.numbers || typeof item !== 'number')
      .map((item, i) => this.clean(item, `${path}/${asAmount(asObject(item).index) ?? i}`))
  }

  #cleanObject(holder: JsonObject, path: string): JsonObject {
    const own = path || JSON.stringify([holder.type, holder.index, holder.output_index])
    const kept: JsonObject = Object.create(null)
    for (const [key, value] of Object.entries(holder)) {
      const isInput = key === 'input' && (isToolCall(holder) || path.endsWith('/custom'))
      // The Responses API echoes the request's output schema under `text`.
      if ((DROPPED.has(key) && value !== null && !isInput) || (key === 'text' && isObject(value))) continue
      const areArguments = ARGUMENTS.test(key) || (key === 'delta' && /arguments/.test(own))
      if (this.#keep.text && areArguments) kept[key] = value
      // As an object, they are the model's text down to their keys and numbers.
      else if (areArguments && isObject(value)) kept[key] = standInValue(value, key)
      else if (typeof value !== 'string') kept[key] = this.clean(value, `${own}/${key}`)
      else if (this.#keep.text || this.#keep.fields.includes(key)) kept[key] = value
      else this.#note(`${own}/${key}`, areArguments, value, [kept, key])
    }
    return kept
  }

  #note(path: string, areArguments: boolean, piece: string, place: [JsonObject, string]): void {
    const text = this.#texts.get(path) ?? { areArguments, pieces: [], places: [] }
    this.#texts.set(path, text)
    text.pieces.push(piece)
    text.places.push(place)
    place[0][place[1]] = ''
  }

  /** Fills in the texts of all that has been cleaned. */
  finish(): void {
    for (const { areArguments, pieces, places } of this.#texts.values()) {
      const standIns = standInPieces(pieces, areArguments)
      for (const [i, [holder, key]] of places.entries()) holder[key] = standIns[i]
    }
  }
}
