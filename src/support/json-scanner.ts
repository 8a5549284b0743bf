import { TextDecoder, TextEncoder } from 'node:util'
import type { ParsedTokenInfo, Tokenizer } from '@streamparser/json'
import { fail } from './errors.ts'
import { onDemand } from './on-demand.ts'

/** The tokenizer decodes a string piece by piece, and the default decoder would drop a U+FEFF that begins a piece. */
class LosslessDecoder extends TextDecoder {
  constructor() {
    super('utf-8', { ignoreBOM: true })
  }
}

/** The tokenizer's constructor takes its encoder and decoder from the globals, which Jest's jsdom lacks. */
function createTokenizer(onToken: Tokenizer['onToken']): Tokenizer {
  const { Tokenizer } = onDemand('@streamparser/json')
  const originals = { TextDecoder: globalThis.TextDecoder, TextEncoder: globalThis.TextEncoder }
  Object.assign(globalThis, { TextDecoder: LosslessDecoder, TextEncoder })
  const tokenizer = Object.assign(new Tokenizer(), { onToken })
  Object.assign(globalThis, originals)
  return tokenizer
}

/** The offset of the first byte that cannot belong to a token, or 0 if the next two tokens are valid. */
function findInvalidByte(bytes: Buffer): number {
  let tokens = 0
  const tokenizer = createTokenizer(() => tokens++)
  let offset = 0
  try {
    for (; offset < bytes.length && tokens < 2; offset++) tokenizer.write(bytes.subarray(offset, offset + 1))
    return 0
  } catch {
    return offset
  }
}

export interface JsonFault {
  line: number
  column: number
  /** The text around the fault. */
  excerpt: string
}

interface ScannerOptions {
  /** The file's name, for error messages. */
  name: string
  /** Whether to report the items of a top-level list one by one, without keeping the list in memory. */
  isList: boolean
  onValue(value: unknown): void
  onFault(fault: JsonFault): never
}

/** Parses a sequence of JSON values from pieces of text, and tracks the line of each value and each syntax error. */
export class JsonScanner {
  /** The line on which the current value begins. */
  valueLine = 1
  /** The number of brackets and braces that are open in the current value. */
  depth = 0
  inList = false
  #library = onDemand('@streamparser/json')
  #tokenizer = createTokenizer((token) => this.#onToken(token))
  #parser = new this.#library.TokenParser({ paths: ['$'], separator: '' })
  #options: ScannerOptions
  #line = 1
  #column = 1
  #bytes = 0
  #lastTokenOffset = 0
  /** Stays true if the parser throws, which tells a misplaced token from a malformed one. */
  #isTokenMisplaced = false

  constructor(options: ScannerOptions) {
    this.#options = options
    this.#parser.onValue = ({ value }) => options.onValue(value)
  }

  #onToken(info: ParsedTokenInfo): void {
    const { LEFT_BRACE, LEFT_BRACKET, RIGHT_BRACE, RIGHT_BRACKET, COMMA } = this.#library.TokenType
    const { token } = info
    this.#lastTokenOffset = info.offset
    if (this.depth === 0) {
      this.valueLine = this.#line
      if (token === COMMA) return
      if (this.#options.isList && token === (this.inList ? RIGHT_BRACKET : LEFT_BRACKET)) {
        this.inList = !this.inList
        return
      }
    }
    this.#isTokenMisplaced = true
    this.#parser.write(info)
    this.#isTokenMisplaced = false
    if (token === LEFT_BRACE || token === LEFT_BRACKET) this.depth++
    else if (token === RIGHT_BRACE || token === RIGHT_BRACKET) this.depth--
  }

  #refuse(text: string): never {
    const line = this.#line
    if (/^(<{7}|={7}|>{7})/.test(text))
      fail(`${this.#options.name}, line ${line} has an unresolved merge conflict. Resolve it, or take one side whole.`)
    const bytes = Buffer.from(text)
    const lastToken = Math.max(0, this.#lastTokenOffset - this.#bytes)
    const offset = lastToken + (this.#isTokenMisplaced ? 0 : findInvalidByte(bytes.subarray(lastToken)))
    const before = bytes.toString('utf8', 0, offset).length
    const excerpt = text.slice(Math.max(0, before - 20), before + 40).trim()
    return this.#options.onFault({ line, column: this.#column + before, excerpt })
  }

  write(piece: string): void {
    for (let start = 0; start < piece.length; ) {
      const end = piece.indexOf('\n', start) + 1 || piece.length
      const text = piece.slice(start, end)
      if (this.depth === 0) this.valueLine = this.#line
      try {
        this.#tokenizer.write(text)
      } catch {
        this.#refuse(text)
      }
      this.#bytes += Buffer.byteLength(text)
      this.#column = text.endsWith('\n') ? 1 : this.#column + text.length
      if (text.endsWith('\n')) this.#line++
      start = end
    }
  }

  /** Returns whether the text ended between values. */
  end(): boolean {
    try {
      this.#tokenizer.end()
    } catch {
      return false
    }
    return this.depth === 0 && !this.inList
  }
}
