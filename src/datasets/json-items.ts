import { TextDecoder, TextEncoder } from 'node:util'
import type { ParsedTokenInfo } from '@streamparser/json'
import { fail } from '../support/errors.ts'
import { onDemand } from '../support/on-demand.ts'
import { clip, quote } from '../support/text.ts'
import { type Item, refuseLongItem } from './item.ts'

/** The tokenizer takes these from the globals as it is made, and Jest's jsdom has neither. */
function withEncoders<T>(make: () => T): T {
  const lent = Object.entries({ TextDecoder, TextEncoder }).filter(([name]) => !Reflect.get(globalThis, name))
  Object.assign(globalThis, Object.fromEntries(lent))
  try {
    return make()
  } finally {
    for (const [name] of lent) Reflect.deleteProperty(globalThis, name)
  }
}

/** Takes JSON a line at a time, or less, so that each item and each fault has a line number. */
class JsonReader {
  /** The items that are complete, for the caller to take. */
  readonly ready: Item[] = []
  private readonly library = onDemand('@streamparser/json')
  private readonly tokenizer = withEncoders(() => new this.library.Tokenizer())
  private readonly parser = new this.library.TokenParser({ paths: ['$'], separator: '' })
  private readonly name: string
  private readonly isList: boolean
  private inList = false
  private depth = 0
  private items = 0
  private line = 1
  private firstLine = 1
  private characters = 0
  private bytes = 0
  private lastTokenAt = 0

  constructor(name: string, isList: boolean) {
    this.name = name
    this.isList = isList
    this.tokenizer.onToken = (token) => this.take(token)
    this.parser.onValue = ({ value }) => {
      this.ready.push({ value, where: this.where() })
      this.items++
      this.characters = 0
    }
  }

  private where(): string {
    return `${this.name}, line ${this.firstLine}${this.isList ? `, item ${this.items + 1}` : ''}`
  }

  /** The outer list never reaches the parser, which would hold it all. */
  private take(info: ParsedTokenInfo): void {
    const { LEFT_BRACE, LEFT_BRACKET, RIGHT_BRACE, RIGHT_BRACKET, COMMA } = this.library.TokenType
    const { token } = info
    this.lastTokenAt = info.offset
    if (this.depth === 0) {
      this.firstLine = this.line
      if (token === COMMA) return
      if (this.isList && token === (this.inList ? RIGHT_BRACKET : LEFT_BRACKET)) {
        this.inList = !this.inList
        return
      }
    }
    this.parser.write(info)
    if (token === LEFT_BRACE || token === LEFT_BRACKET) this.depth++
    else if (token === RIGHT_BRACE || token === RIGHT_BRACKET) this.depth--
  }

  write(text: string): void {
    if (this.depth === 0) this.firstLine = this.line
    this.characters += text.length
    try {
      this.tokenizer.write(text)
    } catch (error) {
      if (/^(<{7}|={7}|>{7})/.test(text))
        fail(`${this.name}, line ${this.line} has an unresolved merge conflict. Resolve it, or take one side whole.`)
      const near = Buffer.from(text).toString('utf8', Math.max(0, this.lastTokenAt - this.bytes - 20))
      fail(
        `${this.where()} is cut short or is not valid JSON. It breaks in line ${this.line}, near ${quote(clip(near.trim(), 60))}. Mend or remove it.`,
        error,
      )
    }
    refuseLongItem(this.characters, this.where())
    this.bytes += Buffer.byteLength(text)
    if (text.endsWith('\n')) this.line++
  }

  end(): void {
    const cutShort = (cause?: unknown) =>
      fail(`${this.where()}: the file ends inside a JSON value, so it was cut short. Save or download it again.`, cause)
    try {
      this.tokenizer.end()
    } catch (error) {
      cutShort(error)
    }
    if (this.depth > 0 || this.inList) cutShort()
  }
}

/** The items of a list, or else the values that follow each other: on a line each, or pretty-printed. */
export async function* jsonItems(text: AsyncIterable<string>, name: string, isList: boolean): AsyncGenerator<Item> {
  const reader = new JsonReader(name, isList)
  for await (const piece of text) {
    try {
      for (let start = 0; start < piece.length; ) {
        const end = piece.indexOf('\n', start) + 1 || piece.length
        reader.write(piece.slice(start, end))
        start = end
      }
    } finally {
      // The items before a fault come first, since a limit may be reached without it.
      yield* reader.ready.splice(0)
    }
  }
  reader.end()
  yield* reader.ready
}
