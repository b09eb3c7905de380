//! The driver's side, on the emulation or, under `make gpu-check`, on a real card.

use std::ffi::{c_int, c_uint};

use rankle_gpu::testing::{self, ProgramMemory};
use rankle_gpu::{Device, Error, Grid, cuda};

const SOURCE: &str = r#"
typedef unsigned long long u64;

extern "C" __global__ void __launch_bounds__(256) add_up(const u64 *values, u64 count, u64 *total) {
    __shared__ u64 of_warp[8];
    u64 index = blockIdx.x * 256ull + threadIdx.x, sum = index < count ? values[index] : 0;
    for (int bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(~0u, sum, bit);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < 8) atomicAdd(total, of_warp[threadIdx.x]);
}

extern "C" __global__ void queue_up(u64 *queue) {
    queue[1 + atomicAdd(queue, 1ull)] = blockIdx.x * blockDim.x + threadIdx.x;
}
"#;

fn words(device: &Device, address: u64, count: usize) -> Vec<u64> {
    let mut bytes = vec![0; count * 8];
    device.download(&mut bytes, address).unwrap();
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

fn current_context() -> usize {
    let mut context = 0;
    cuda!(cuCtxGetCurrent(&mut context => *mut usize));
    context
}

#[test]
fn a_kernel_uses_shuffles_barriers_and_atomics() {
    let device = testing::device();
    let values: Vec<u8> = (1..=1000u64).flat_map(u64::to_le_bytes).collect();
    let (input, total) = (device.allocate(8000).unwrap(), device.allocate_zeroed(8).unwrap());
    device.upload(input.address(), &values).unwrap();
    let (module, grid) = (device.load(SOURCE).unwrap(), Grid { blocks: 4, threads: 256 });
    // SAFETY: These are its parameters.
    unsafe { module.launch(c"add_up", grid, &[input.address(), 1000, total.address()]) }.unwrap();
    assert_eq!(words(&device, total.address(), 1), [500_500]);
}

#[test]
fn every_thread_runs_once_and_the_emulation_shuffles_them() {
    let device = testing::device();
    let queue = device.allocate_zeroed(8 * 513).unwrap();
    let (module, grid) = (device.load(SOURCE).unwrap(), Grid { blocks: 8, threads: 64 });
    // SAFETY: This is its parameter.
    unsafe { module.launch(c"queue_up", grid, &[queue.address()]) }.unwrap();
    let mut order = words(&device, queue.address() + 8, 512);
    if testing::is_emulated() {
        assert!(!order[..64].is_sorted() && !order.is_sorted_by_key(|thread| thread / 64));
    }
    order.sort();
    assert!(order.into_iter().eq(0..512));
}

#[test]
fn pointers_lead_to_their_owner() {
    let device = testing::device();
    let owner = |address: u64, size_bytes| Device::owning(address as usize, size_bytes);
    let (buffer, pinned) = (device.allocate(1000).unwrap(), device.allocate_pinned(64).unwrap());
    assert_eq!(owner(buffer.address() + 3, 997).unwrap().as_ref(), Some(&*device));
    assert_eq!(owner(pinned.as_ptr() as u64, 64).unwrap(), None);
    assert_eq!(owner(SOURCE.as_ptr() as u64, SOURCE.len()).unwrap(), None);
    assert!(matches!(owner(buffer.address(), 1 << 40), Err(Error::PastAllocation { .. })));
    for memory in ProgramMemory::ALL {
        let (address, size_bytes) = memory.allocate();
        assert_eq!(owner(address, size_bytes).unwrap().as_ref(), Some(&*device), "{memory:?}");
    }
    assert_eq!(current_context(), 0);
}

#[test]
fn a_size_that_reaches_into_the_neighbour_is_refused() {
    const SIZE_BYTES: usize = 2 << 20;
    let device = testing::device();
    let mut primary = 0;
    cuda!(cuDevicePrimaryCtxRetain(&mut primary => *mut usize, 0 => c_int));
    cuda!(cuCtxPushCurrent_v2(primary => usize));
    if testing::is_emulated() {
        cuda!(emulatedPackAllocations(16 => c_int));
    }
    let plain = [(); 8].map(|()| device.allocate(SIZE_BYTES as u64).unwrap());
    let mut pooled = [0; 8];
    for address in &mut pooled {
        cuda!(cuMemAllocAsync(address => *mut u64, SIZE_BYTES => usize, 0 => usize));
    }
    cuda!(cuCtxSynchronize());
    cuda!(cuCtxPopCurrent_v2(&mut primary => *mut usize));
    for addresses in [plain.each_ref().map(|buffer| buffer.address()), pooled] {
        // A card lays them out as it likes.
        assert!(!testing::is_emulated() || addresses[1] == addresses[0] + SIZE_BYTES as u64);
        for address in addresses {
            assert!(Device::owning(address as usize, SIZE_BYTES).unwrap().is_some());
            let found = Device::owning(address as usize, 2 * SIZE_BYTES);
            assert!(matches!(found, Err(Error::PastAllocation { .. })), "{found:?}");
        }
    }
}

#[test]
fn addresses_that_are_only_reserved_are_refused() {
    let _turn = testing::device();
    let (address, size_bytes) = ProgramMemory::TwoMappings.allocate();
    let found = Device::owning(address as usize, size_bytes + 1);
    assert!(matches!(found, Err(Error::PastAllocation { .. })), "{found:?}");
}

#[test]
fn the_programs_context_is_used_waited_for_and_left_alone() {
    let primary = testing::device();
    let (mut context, mut stream, mut plain, mut pooled) = (0, 0, 0, 0);
    let (mapped, _) = ProgramMemory::TwoMappings.allocate();
    cuda!(cuCtxCreate_v2(&mut context => *mut usize, 0 => c_uint, 0 => c_int));
    cuda!(cuStreamCreate(&mut stream => *mut usize, 1 => c_uint));
    cuda!(cuMemAlloc_v2(&mut plain => *mut u64, 8 => usize));
    cuda!(cuMemAllocAsync(&mut pooled => *mut u64, 8 => usize, stream => usize));

    for address in [plain, pooled, mapped] {
        cuda!(cuMemsetD8Async(address => u64, 7 => u8, 8 => usize, stream => usize));
        let device = Device::owning(address as usize, 8).unwrap().unwrap();
        assert_ne!(device, *primary);
        device.wait_for_program().unwrap();
        assert_eq!(words(&device, address, 1), [0x0707_0707_0707_0707]);
    }
    primary.free_bytes().unwrap();
    assert_eq!(current_context(), context);
    cuda!(cuCtxPopCurrent_v2(&mut context => *mut usize));
}

#[test]
fn a_full_card_runs_the_kernels_that_it_has_and_names_its_trouble_with_others() {
    let device = testing::device();
    let (module, queue) = (device.load(SOURCE).unwrap(), device.allocate_zeroed(16).unwrap());
    let _ballast = testing::ballast(&device);
    let grid = Grid { blocks: 1, threads: 1 };
    // SAFETY: This is its parameter.
    unsafe { module.launch(c"queue_up", grid, &[queue.address()]) }.unwrap();
    assert_eq!(words(&device, queue.address(), 1), [1]);
    match device.load(SOURCE) {
        // A card may have room for so little.
        Ok(_) => assert!(!testing::is_emulated()),
        Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
    }
}

#[test]
fn nvrtc_compiles_these_kernels() {
    testing::assert_compiles(SOURCE);
}

#[test]
fn too_large_a_buffer_is_an_error_and_harms_nothing() {
    let device = testing::device();
    let error = device.allocate(1 << 42).unwrap_err().to_string();
    assert!(error.starts_with("the GPU is out of memory: 4398046511104 bytes"), "{error}");
    let buffer = device.allocate_zeroed(8).unwrap();
    assert_eq!((words(&device, buffer.address(), 1), device.allocated_bytes()), (vec![0], 8));
}

#[test]
fn an_event_waits_for_the_copies_before_it_and_the_emulation_for_no_more() {
    let device = testing::device();
    let (managed, mut host) =
        (device.allocate_managed(8).unwrap(), device.allocate_pinned(24).unwrap());
    let (stream, event) = (device.stream().unwrap(), device.event().unwrap());
    host[..8].fill(7);
    // SAFETY: The pinned memory outlives the stream, and each part is read after its wait.
    unsafe {
        stream.upload(managed.address(), host.address(), 8).unwrap();
        stream.download(host.address() + 8, managed.address(), 8).unwrap();
        stream.record(&event).unwrap();
        stream.download(host.address() + 16, managed.address(), 8).unwrap();
    }
    event.wait().unwrap();
    assert_eq!(host[8..16], [7; 8]);
    assert!(!testing::is_emulated() || host[16..] == [0; 8]);
    stream.wait().unwrap();
    assert_eq!(host[16..], [7; 8]);
}
