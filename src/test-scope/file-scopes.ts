import { type StoredItem, TestScope, type UpdateMode } from './scope.ts'

/** The scopes of one test file. */
export class FileScopes {
  readonly ofFile: TestScope
  #latest = new Map<unknown, TestScope>()
  #namesakes = new Map<string, number>()
  #setUpMs: number | undefined

  constructor(file: string, updateMode: () => UpdateMode | undefined) {
    this.ofFile = new TestScope({ file, test: null, attempt: 1, namesake: 1, updateMode })
  }

  /** Creates the scope for one attempt at a test. `key` is the same for all its attempts. */
  begin(test: string, key: unknown, attempt: number): TestScope {
    const namesake = this.#latest.get(key)?.identity.namesake ?? (this.#namesakes.get(test) ?? 0) + 1
    if (!this.#latest.has(key)) this.#namesakes.set(test, namesake)
    this.#setUpMs ??= this.ofFile.elapsedMs
    const scope = new TestScope({ ...this.ofFile.identity, test, attempt, namesake }, this.#setUpMs)
    this.#latest.set(key, scope)
    return scope
  }

  /** The scope of the latest attempt at a test. */
  of(key: unknown): TestScope | undefined {
    return this.#latest.get(key)
  }

  /** The file's own scope, then each test's last attempt. */
  get all(): TestScope[] {
    return [this.ofFile, ...this.#latest.values()]
  }

  get used(): StoredItem[] {
    return this.all.flatMap(({ used }) => used)
  }

  /** Stops running measurements. A hook's result is reported under the tests that checked it, if any did. */
  async end(): Promise<void> {
    await Promise.all(this.all.map((scope) => scope.end()))
    this.ofFile.forget(new Set([...this.#latest.values()].flatMap(({ subjects }) => subjects)))
  }

  async settleVerdicts(): Promise<void> {
    await Promise.all(this.all.map((scope) => scope.settleVerdicts()))
  }
}
