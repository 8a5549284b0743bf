import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import { withoutUndefined } from '../support/json.ts'
import type { FakeConfig, FakeModel } from './config.ts'

/** The models that the fake daemon has, and which of them are loaded. */
export class Models {
  #config: FakeConfig
  #installed: Map<string, FakeModel>
  /** Maps each loaded model to the context length that it was loaded with. */
  #resident = new Map<string, number | null>()

  constructor(config: FakeConfig) {
    this.#config = config
    this.#installed = new Map(config.models.map((model) => [canonicalModel(model.name), this.#described(model)]))
  }

  #described(model: FakeModel): FakeModel {
    const { model: fitted, digest, quantization, contextLength } = this.#config.profile?.fit ?? {}
    const ofFit = fitted && isSameModel(fitted, model.name) ? { digest, quantization, contextLength } : {}
    return { ...model, ...ofFit, ...withoutUndefined(this.#config.conditions) }
  }

  get all(): FakeModel[] {
    return [...this.#installed.values()]
  }

  get slots(): number {
    return this.#config.profile?.slots ?? 1
  }

  get version(): string {
    return this.#config.conditions.serverVersion ?? this.all[0]?.serverVersion ?? '0.0.0'
  }

  /** If the options named no model, any model that a request asks for is installed on first use. */
  find(name: string): FakeModel | undefined {
    const key = canonicalModel(name)
    if (this.acceptsAny && !this.#installed.has(key)) this.#installed.set(key, this.#described({ name }))
    return this.#installed.get(key)
  }

  get acceptsAny(): boolean {
    return this.#config.models.length === 0
  }

  isLoaded({ name }: FakeModel): boolean {
    return this.#resident.has(canonicalModel(name))
  }

  contextOf(model: FakeModel): number | null {
    return this.#resident.get(canonicalModel(model.name)) ?? model.contextLength ?? null
  }

  /** Loads the model, and returns whether it was already loaded. As on Ollama, a new context length causes a reload. */
  load({ name }: FakeModel, contextLength: number | null): boolean {
    const wasLoaded = this.#resident.get(canonicalModel(name)) === contextLength
    this.#resident.set(canonicalModel(name), contextLength)
    return wasLoaded
  }

  unload({ name }: FakeModel): void {
    this.#resident.delete(canonicalModel(name))
  }
}
