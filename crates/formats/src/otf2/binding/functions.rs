//! The functions of libotf2 that we call, named without their `OTF2_`.

use std::ffi::{c_char, c_int, c_void};

use super::Handle;

macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($name:ident($($parameter:ty),*) -> $result:ty;)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl $table {
            /// Each function's name, and its result and parameters.
            #[cfg(test)]
            pub const SIGNATURES: &[(&str, &[&str])] =
                &[$((stringify!($name), &[stringify!($result), $(stringify!($parameter)),*])),*];

            pub(super) fn bind(library: &libloading::Library) -> Result<Self, String> {
                Ok(Self {
                    // SAFETY: A test compares these types with the library's headers.
                    $($name: *unsafe { library.get(concat!("OTF2_", stringify!($name))) }
                        .map_err(|_| concat!("it lacks OTF2_", stringify!($name)))?,)*
                })
            }
        }
    };
}

functions! {
    /// These are the same in versions 2 and 3.
    Reading {
        Error_RegisterCallback(*const c_void, Handle) -> Handle;
        Error_GetDescription(c_int) -> *const c_char;
        Reader_Open(*const c_char) -> Handle;
        Reader_Close(Handle) -> c_int;
        Reader_SetSerialCollectiveCallbacks(Handle) -> c_int;
        Reader_GetGlobalDefReader(Handle) -> Handle;
        Reader_RegisterGlobalDefCallbacks(Handle, Handle, Handle, Handle) -> c_int;
        Reader_ReadGlobalDefinitions(Handle, Handle, u64, *mut u64) -> c_int;
        Reader_SelectLocation(Handle, u64) -> c_int;
        Reader_OpenDefFiles(Handle) -> c_int;
        Reader_GetDefReader(Handle, u64) -> Handle;
        Reader_ReadLocalDefinitions(Handle, Handle, u64, *mut u64) -> c_int;
        Reader_CloseDefReader(Handle, Handle) -> c_int;
        Reader_OpenEvtFiles(Handle) -> c_int;
        Reader_GetEvtReader(Handle, u64) -> Handle;
        Reader_RegisterEvtCallbacks(Handle, Handle, Handle, Handle) -> c_int;
        Reader_ReadLocalEvents(Handle, Handle, u64, *mut u64) -> c_int;
        Reader_CloseEvtReader(Handle, Handle) -> c_int;
        AttributeList_GetNumberOfElements(Handle) -> u32;
        AttributeList_PopAttribute(Handle, *mut u32, *mut u8, *mut u64) -> c_int;
    }
}

functions! {
    /// These are as in version 3.
    Writing {
        Archive_Open(*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
        Archive_Close(Handle) -> c_int;
        Archive_SetFlushCallbacks(Handle, *const c_void, Handle) -> c_int;
        Archive_SetSerialCollectiveCallbacks(Handle) -> c_int;
        Archive_SetCreator(Handle, *const c_char) -> c_int;
        Archive_SetDescription(Handle, *const c_char) -> c_int;
        Archive_OpenEvtFiles(Handle) -> c_int;
        Archive_CloseEvtFiles(Handle) -> c_int;
        Archive_GetEvtWriter(Handle, u64) -> Handle;
        Archive_CloseEvtWriter(Handle, Handle) -> c_int;
        Archive_OpenDefFiles(Handle) -> c_int;
        Archive_CloseDefFiles(Handle) -> c_int;
        Archive_GetDefWriter(Handle, u64) -> Handle;
        Archive_CloseDefWriter(Handle, Handle) -> c_int;
        Archive_GetGlobalDefWriter(Handle) -> Handle;
        AttributeList_New() -> Handle;
        AttributeList_Delete(Handle) -> c_int;
        AttributeList_AddUint64(Handle, u32, u64) -> c_int;
        AttributeList_AddCallingContextRef(Handle, u32, u32) -> c_int;
        EvtWriter_GetNumberOfEvents(Handle, *mut u64) -> c_int;
        EvtWriter_Enter(Handle, Handle, u64, u32) -> c_int;
        EvtWriter_Leave(Handle, Handle, u64, u32) -> c_int;
        EvtWriter_MpiSend(Handle, Handle, u64, u32, u32, u32, u64) -> c_int;
        EvtWriter_MpiIsend(Handle, Handle, u64, u32, u32, u32, u64, u64) -> c_int;
        EvtWriter_MpiIsendComplete(Handle, Handle, u64, u64) -> c_int;
        EvtWriter_MpiIrecvRequest(Handle, Handle, u64, u64) -> c_int;
        EvtWriter_MpiRecv(Handle, Handle, u64, u32, u32, u32, u64) -> c_int;
        EvtWriter_MpiIrecv(Handle, Handle, u64, u32, u32, u32, u64, u64) -> c_int;
        EvtWriter_MpiRequestCancelled(Handle, Handle, u64, u64) -> c_int;
        EvtWriter_MpiCollectiveBegin(Handle, Handle, u64) -> c_int;
        EvtWriter_MpiCollectiveEnd(Handle, Handle, u64, u8, u32, u32, u64, u64) -> c_int;
        EvtWriter_NonBlockingCollectiveRequest(Handle, Handle, u64, u64) -> c_int;
        EvtWriter_NonBlockingCollectiveComplete(Handle, Handle, u64, u8, u32, u32, u64, u64, u64)
            -> c_int;
        EvtWriter_RmaPut(Handle, Handle, u64, u32, u32, u64, u64) -> c_int;
        EvtWriter_RmaGet(Handle, Handle, u64, u32, u32, u64, u64) -> c_int;
        EvtWriter_RmaOpCompleteBlocking(Handle, Handle, u64, u32, u64) -> c_int;
        EvtWriter_IoOperationBegin(Handle, Handle, u64, u32, u8, u32, u64, u64) -> c_int;
        EvtWriter_IoOperationIssued(Handle, Handle, u64, u32, u64) -> c_int;
        EvtWriter_IoOperationComplete(Handle, Handle, u64, u32, u64, u64) -> c_int;
        EvtWriter_Metric(Handle, Handle, u64, u32, u8, *const u8, *const u64) -> c_int;
        EvtWriter_CallingContextSample(Handle, Handle, u64, u32, u32, u32) -> c_int;
        EvtWriter_ProgramBegin(Handle, Handle, u64, u32, u32, *const u32) -> c_int;
        EvtWriter_ProgramEnd(Handle, Handle, u64, i64) -> c_int;
        GlobalDefWriter_WriteClockProperties(Handle, u64, u64, u64, u64) -> c_int;
        GlobalDefWriter_WriteString(Handle, u32, *const c_char) -> c_int;
        GlobalDefWriter_WriteParadigm(Handle, u8, u32, u8) -> c_int;
        GlobalDefWriter_WriteAttribute(Handle, u32, u32, u32, u8) -> c_int;
        GlobalDefWriter_WriteSystemTreeNode(Handle, u32, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteSystemTreeNodeDomain(Handle, u32, u8) -> c_int;
        GlobalDefWriter_WriteLocationGroup(Handle, u32, u32, u8, u32, u32) -> c_int;
        GlobalDefWriter_WriteLocation(Handle, u64, u32, u8, u64, u32) -> c_int;
        GlobalDefWriter_WriteRegion(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteGroup(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> c_int;
        GlobalDefWriter_WriteComm(Handle, u32, u32, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteInterComm(Handle, u32, u32, u32, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteRmaWin(Handle, u32, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteCartDimension(Handle, u32, u32, u32, u8) -> c_int;
        GlobalDefWriter_WriteCartTopology(Handle, u32, u32, u32, u8, *const u32) -> c_int;
        GlobalDefWriter_WriteCartCoordinate(Handle, u32, u32, u8, *const u32) -> c_int;
        GlobalDefWriter_WriteMetricMember(Handle, u32, u32, u32, u8, u8, u8, u8, i64, u32) -> c_int;
        GlobalDefWriter_WriteMetricClass(Handle, u32, u8, *const u32, u8, u8) -> c_int;
        GlobalDefWriter_WriteSourceCodeLocation(Handle, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteCallingContext(Handle, u32, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteInterruptGenerator(Handle, u32, u32, u8, u8, i64, u64) -> c_int;
        GlobalDefWriter_WriteIoParadigm(
            Handle, u8, u32, u32, u8, u32, u8, *const u8, *const u8, *const u64
        ) -> c_int;
        GlobalDefWriter_WriteIoHandle(Handle, u32, u32, u32, u8, u32, u32, u32) -> c_int;
        GlobalDefWriter_WriteIoPreCreatedHandleState(Handle, u32, u8, u32) -> c_int;
    }
}
