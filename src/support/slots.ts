/** Lets so many calls in at once, and the others in the order in which they came. */
export class Slots {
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

  /** `ahead` is `undefined` where a slot was free. */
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
