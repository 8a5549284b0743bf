/** Limits how many callers run at once. The others wait in order of arrival. */
export class Semaphore {
  #slots: number
  #free: number
  #waiting: (() => void)[] = []

  constructor(slots: number) {
    this.#slots = slots
    this.#free = slots
  }

  get taken(): number {
    return this.#slots - Math.max(0, this.#free)
  }

  /** Takes a slot. `ahead` resolves when the caller may start, and is `undefined` if a slot was free. */
  join(): { ahead: Promise<void> | undefined; leave(): void } {
    const ahead = this.#free-- > 0 ? undefined : new Promise<void>((resolve) => this.#waiting.push(resolve))
    let hasLeft = false
    const leave = () => {
      if (hasLeft) return
      hasLeft = true
      this.#free++
      this.#waiting.shift()?.()
    }
    return { ahead, leave }
  }
}
